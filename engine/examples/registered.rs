//! A window over a buffer that exists already: `cargo run --example registered`.
//!
//! Workers take slices of the owner's buffer by an atomic counter, and each gets a slice, changes it
//! and puts it back. They are threads with a device each, and could as well be processes.

use std::thread;

use ringway::{Address, AtomicOp, Atomics, Error, Filter, ThreadLevel};

const WORKERS: usize = 3;
const SLICE: usize = 8;
/// The counter comes first, and then the text.
const TEXT_AT: usize = size_of::<u32>();

fn work(owner: Address) -> Result<(), Error> {
    let device = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
    let (owner, mut key) = (device.add_peer(&owner)?, [0; 64]);
    device.send(owner, 0.into(), &[])?;
    let len = device.receive(Filter::any(), &mut key)?.len;
    let window = device.attach(owner, &key[..len])?;
    loop {
        let offset = TEXT_AT + window.atomic(0, AtomicOp::Add(SLICE as u32))? as usize;
        if offset >= window.len() {
            break;
        }
        let mut slice = vec![0; SLICE.min(window.len() - offset)];
        window.get(offset, &mut slice)?;
        slice.make_ascii_uppercase();
        // A put goes on when its request is dropped.
        drop(window.start_put(offset, slice)?);
    }
    device.flush();
    device.send(owner, 1.into(), &[])
}

fn main() -> Result<(), Error> {
    let device = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
    let text = "the owner lends its buffer, and gets it back";
    let buffer = [&[0; TEXT_AT], text.as_bytes()].concat();
    let window = device.register(buffer, Atomics::Processor);

    let addresses = [(); WORKERS].map(|()| device.address());
    let workers = addresses.map(|address| thread::spawn(move || work(address)));
    // Each worker asks for a key, and later says that it is done.
    for _ in 0..2 * WORKERS {
        let status = device.receive(Filter::any(), &mut [])?;
        if status.tag == 0 {
            device.send(status.peer, 0.into(), &window.key_for(status.peer)?)?;
        }
    }
    for worker in workers {
        worker.join().expect("a worker has panicked")?;
    }

    let result = String::from_utf8_lossy(&window.withdraw()[TEXT_AT..]).into_owned();
    assert_eq!(result, text.to_uppercase());
    println!("{result}");
    Ok(())
}
