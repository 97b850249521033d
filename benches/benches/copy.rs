//! The copy loops beside the C library's, within one core.
#![allow(missing_docs, reason = "criterion_group makes a public function")]

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ringway_fabrics::copy;

type CopyLoop = unsafe fn(*const u8, *mut u8, usize);

const LOOPS: [(&str, CopyLoop); 4] = [
    ("memcpy", std::ptr::copy_nonoverlapping),
    ("cached", copy::cached),
    ("crossing", copy::crossing),
    ("streaming", copy::streaming),
];

fn loops(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("copy");
    for len in [8, 256, 4 << 10, 64 << 10, 4 << 20] {
        let from: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
        group.throughput(Throughput::Bytes(len as u64));
        for (name, copy) in LOOPS {
            group.bench_function(BenchmarkId::new(name, len), |bencher| {
                let mut to = vec![255; len];
                // SAFETY: these are two vectors of `len` bytes.
                bencher.iter(|| unsafe { copy(from.as_ptr(), to.as_mut_ptr(), black_box(len)) });
                assert!(to == from);
            });
        }
    }
    group.finish();
}

criterion_group!(benches, loops);
criterion_main!(benches);
