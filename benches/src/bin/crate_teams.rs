//! The collectives of a team, through the safe Rust API: `crate_teams HARNESS`.
//!
//! `benches/compare/teams.py` builds the harness from `benches/compare/teams/harness.c`, and starts the
//! ranks. The harness times the calls, and uses MPI only around them.

use std::cell::Cell;
use std::error::Error;
use std::ffi::{c_int, c_long};
use std::slice;

use libloading::Library;
use ringway::{Address, ThreadLevel};
use ringway_teams::{Op, Team};

type Collective = unsafe extern "C" fn(c_int, *const i64, *mut i64, c_long) -> c_int;

thread_local! {
    /// The harness's callback has no argument for a context.
    static TEAM: Cell<Option<&'static Team<'static>>> = const { Cell::new(None) };
    /// What a request owns.
    static OWNED: Cell<Vec<i64>> = const { Cell::new(Vec::new()) };
}

/// The harness looks only at the first word.
fn started_allreduce(team: &Team, values: &mut [i64]) -> Result<(), ringway::Error> {
    let mut owned = OWNED.take();
    owned.resize(values.len(), 1);
    owned[0] = values[0];
    let (result, owned) = team.start_allreduce(owned, Op::Sum).wait();
    values[0] = owned[0];
    OWNED.set(owned);
    result.map(drop)
}

/// # Safety
/// Each buffer has `words` integers for each rank.
unsafe extern "C" fn call(
    kind: c_int,
    input: *const i64,
    output: *mut i64,
    words: c_long,
) -> c_int {
    let (team, one) = (TEAM.get().expect("`main` forms it"), words as usize);
    let all = one * team.size();
    // SAFETY: the harness guarantees two separate buffers of this length.
    let (input, output) = unsafe {
        (
            slice::from_raw_parts(input, all),
            slice::from_raw_parts_mut(output, all),
        )
    };
    let result = match kind {
        0 => team.barrier(),
        1 => team.broadcast(&mut output[..one], 0),
        2 => team.reduce(&mut output[..one], Op::Sum, 0),
        3 => team.allreduce(&mut output[..one], Op::Sum),
        4 => team.gather(&input[..one], output, 0),
        5 => team.allgather(&input[..one], output),
        6 => team.scatter(input, &mut output[..one], 0),
        7 => team.alltoall(input, output),
        _ => started_allreduce(team, &mut output[..one]),
    };
    c_int::from(
        result
            .inspect_err(|it| eprintln!("crate_teams: {it}"))
            .is_err(),
    )
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name the harness")?;
    // SAFETY: the user names the harness, whose header declares these types. `harness_exchange` gets 64
    // bytes for each rank. The library is leaked, so MPI's code outlives its exit handlers.
    unsafe {
        let harness = Box::leak(Box::new(Library::new(path)?));
        let start = harness.get::<unsafe extern "C" fn(&mut c_int, &mut c_int)>("harness_start")?;
        let exchange =
            harness.get::<unsafe extern "C" fn(*const u8, *mut u8)>("harness_exchange")?;
        let time = harness.get::<unsafe extern "C" fn(Collective)>("harness_time")?;
        let (mut ranks, mut is_crowded) = (0, 0);
        start(&mut ranks, &mut is_crowded);
        let prepared = (ringway::pre_init(ThreadLevel::Single)?.across_hosts(false))
            .launched_by(std::os::unix::process::parent_id());
        let device = Box::leak(Box::new(ringway::init(prepared.crowded(is_crowded != 0))?));
        let own: [u8; 64] = device.address().as_bytes().try_into()?;
        let mut all = vec![own; ranks as usize];
        exchange(own.as_ptr(), all.as_mut_ptr().cast());
        let peers = all
            .iter()
            .map(|it| device.add_peer(&Address::from_bytes(it)?));
        let peers = peers.collect::<Result<Vec<_>, _>>()?;
        TEAM.set(Some(Box::leak(Box::new(Team::new(device, &peers, 0)?))));
        time(call);
    }
    Ok(())
}
