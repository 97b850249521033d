//! Collectives: this module checks their arguments, and each submodule has an algorithm.
//!
//! A send buffer that is `MPI_IN_PLACE` becomes the span that it stands for, so that algorithms
//! only have to allow their input to be their output.

// MPI fixes the parameters.
#![allow(clippy::too_many_arguments)]

mod allgather;
mod allreduce;
mod alltoall;
mod barrier;
mod broadcast;
mod gather;
mod pieces;
mod reduce;
mod schedule;
mod shared;
mod tree;

use std::ffi::c_int;

use crate::abi::{Abi, Buffer, Builtin, Class, CommHandle, DatatypeHandle, Op, OpHandle};
use crate::communicator::{self, Communicator};
use crate::datatype::{self, Items, Names, RECVBUF, SENDBUF};
use crate::error::{Error, Result};
use crate::op::Reduction;
use crate::span::Span;
use schedule::Schedule;
pub(crate) use shared::Shared;

/// The barrier, on any communicator.
#[inline]
pub(crate) fn synchronise(comm: &Communicator) -> Result {
    (comm.shared.barrier(comm)).unwrap_or_else(|| Schedule::run(comm, barrier::run))
}

/// The allreduce, on any communicator. `input` may be `output`.
#[inline]
fn combine(comm: &Communicator, reduction: Reduction, input: Span, output: Span) -> Result {
    (comm.shared.allreduce(comm, reduction, input, output))
        .unwrap_or_else(|| Schedule::run(comm, |it| allreduce::run(it, reduction, input, output)))
}

/// The greatest of the ranks' values.
pub(crate) fn greatest(comm: &Communicator, mut value: c_int) -> Result<c_int> {
    // SAFETY: the value outlives the schedule.
    let span = unsafe { Span::new((&raw mut value).cast(), size_of::<c_int>()) };
    let max = Reduction::of(Op::Max, Builtin::Int)?;
    Schedule::run(comm, |it| allreduce::run(it, max, span, span))?;
    Ok(value)
}

/// Every rank's values, in rank order.
pub(crate) fn collect<const N: usize>(
    comm: &Communicator,
    own: [c_int; N],
) -> Result<Vec<[c_int; N]>> {
    let (mut all, block) = (vec![own; comm.size()], size_of_val(&own));
    // SAFETY: the vector outlives the schedule.
    let span = unsafe { Span::new(all.as_mut_ptr().cast(), all.len() * block) };
    let own = span.block(block, comm.rank());
    Schedule::run(comm, |it| allgather::run(it, own, span))?;
    Ok(all)
}

fn check_root(comm: &Communicator, root: c_int) -> Result<usize> {
    match root as usize {
        root if root < comm.size() => Ok(root),
        _ => Err(comm.no_such_rank(Class::Root, "root", root)),
    }
}

/// The input and output of a reduction, on a rank that gets the result.
#[inline(always)]
fn operands<A: Abi>(sendbuf: Buffer, recvbuf: Buffer, len: usize) -> Result<(Span, Span)> {
    let output = datatype::span::<A>("recvbuf", recvbuf, len)?;
    match sendbuf.is_in_place::<A>() {
        true => Ok((output, output)),
        false => Ok((datatype::span::<A>("sendbuf", sendbuf, len)?, output)),
    }
}

/// Checks that two of one rank's arguments give a block the same size.
fn check_block(names: &Names, len: usize, other_names: &Names, other_len: usize) -> Result {
    if len == other_len {
        return Ok(());
    }
    let sent_more = (names == SENDBUF) == (len > other_len);
    Err(Error::new(
        if sent_more {
            Class::Truncate
        } else {
            Class::Count
        },
        format_args!(
            "{} and {} come to {len} bytes, but {} and {} to {other_len}",
            names[1], names[2], other_names[1], other_names[2]
        ),
    ))
}

/// A rank's own block, and the buffer that has a block for every rank.
fn own_and_all<A: Abi>(
    comm: &Communicator,
    (own, own_names): (Items<A>, &Names),
    (all, all_names): (Items<A>, &Names),
) -> Result<(Span, Span)> {
    let all = all.check_blocks(all_names, comm.size())?;
    let block = all.len() / comm.size();
    if own.0.is_in_place::<A>() {
        return Ok((all.block(block, comm.rank()), all));
    }
    let own = own.check(own_names)?;
    check_block(own_names, own.len(), all_names, block)?;
    Ok((own, all))
}

pub fn barrier<A: Abi>(comm: CommHandle<A>) -> Result {
    communicator::with(comm, synchronise)
}

pub fn bcast<A: Abi>(
    buffer: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    root: c_int,
    comm: CommHandle<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let span = Items(buffer, count, datatype).check(&["buffer", "count", "datatype"])?;
        let root = check_root(comm, root)?;
        Schedule::run(comm, |it| broadcast::run(it, span, root))
    })
}

pub fn reduce<A: Abi>(
    sendbuf: Buffer,
    recvbuf: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    op: OpHandle<A>,
    root: c_int,
    comm: CommHandle<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let (reduction, len) = Reduction::check(count, datatype, op)?;
        let root = check_root(comm, root)?;
        let (input, output) = match root == comm.rank() {
            true => operands::<A>(sendbuf, recvbuf, len)?,
            false => (datatype::span::<A>("sendbuf", sendbuf, len)?, Span::EMPTY),
        };
        Schedule::run(comm, |it| reduce::run(it, reduction, input, output, root))
    })
}

pub fn allreduce<A: Abi>(
    sendbuf: Buffer,
    recvbuf: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    op: OpHandle<A>,
    comm: CommHandle<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let (reduction, len) = Reduction::check(count, datatype, op)?;
        let (input, output) = operands::<A>(sendbuf, recvbuf, len)?;
        combine(comm, reduction, input, output)
    })
}

pub fn gather<A: Abi>(
    sendbuf: Buffer,
    sendcount: c_int,
    sendtype: DatatypeHandle<A>,
    recvbuf: Buffer,
    recvcount: c_int,
    recvtype: DatatypeHandle<A>,
    root: c_int,
    comm: CommHandle<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let sent = Items(sendbuf, sendcount, sendtype);
        let received = Items(recvbuf, recvcount, recvtype);
        let root = check_root(comm, root)?;
        let (own, all) = match root == comm.rank() {
            true => own_and_all(comm, (sent, SENDBUF), (received, RECVBUF))?,
            false => (sent.check(SENDBUF)?, Span::EMPTY),
        };
        Schedule::run(comm, |it| gather::inward(it, own, all, root))
    })
}

pub fn scatter<A: Abi>(
    sendbuf: Buffer,
    sendcount: c_int,
    sendtype: DatatypeHandle<A>,
    recvbuf: Buffer,
    recvcount: c_int,
    recvtype: DatatypeHandle<A>,
    root: c_int,
    comm: CommHandle<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let sent = Items(sendbuf, sendcount, sendtype);
        let received = Items(recvbuf, recvcount, recvtype);
        let root = check_root(comm, root)?;
        let (own, all) = match root == comm.rank() {
            true => own_and_all(comm, (received, RECVBUF), (sent, SENDBUF))?,
            false => (received.check(RECVBUF)?, Span::EMPTY),
        };
        Schedule::run(comm, |it| gather::outward(it, own, all, root))
    })
}

pub fn allgather<A: Abi>(
    sendbuf: Buffer,
    sendcount: c_int,
    sendtype: DatatypeHandle<A>,
    recvbuf: Buffer,
    recvcount: c_int,
    recvtype: DatatypeHandle<A>,
    comm: CommHandle<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let sent = Items(sendbuf, sendcount, sendtype);
        let received = Items(recvbuf, recvcount, recvtype);
        let (own, all) = own_and_all(comm, (sent, SENDBUF), (received, RECVBUF))?;
        Schedule::run(comm, |it| allgather::run(it, own, all))
    })
}

pub fn alltoall<A: Abi>(
    sendbuf: Buffer,
    sendcount: c_int,
    sendtype: DatatypeHandle<A>,
    recvbuf: Buffer,
    recvcount: c_int,
    recvtype: DatatypeHandle<A>,
    comm: CommHandle<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let size = comm.size();
        let output = Items(recvbuf, recvcount, recvtype).check_blocks(RECVBUF, size)?;
        let input = match sendbuf.is_in_place::<A>() {
            true => output,
            false => Items(sendbuf, sendcount, sendtype).check_blocks(SENDBUF, size)?,
        };
        let block = output.len() / size;
        check_block(SENDBUF, input.len() / size, RECVBUF, block)?;
        Schedule::run(comm, |it| alltoall::run(it, input, output, block))
    })
}
