//! A team's collectives.

use std::ffi::{c_int, c_void};

use ringway::Element;
use ringway_teams::binding::{Call, Kind, Span};
use ringway_teams::{Op, Team};

use crate::element::{
    RINGWAY_OP_AND, RINGWAY_OP_MAX, RINGWAY_OP_MIN, RINGWAY_OP_OR, RINGWAY_OP_PRODUCT,
    RINGWAY_OP_SUM, RINGWAY_OP_XOR,
};
use crate::error::{Outcome, RINGWAY_ERR_ARGUMENT, bytes, fail, non_null};
use crate::request::ringway_request;
use crate::team::{enter_team, ringway_team};
use crate::with_element;

/// A collective's arguments as the program gave them, without its team.
#[derive(Clone, Copy)]
enum Arguments {
    /// The input and the output, the bytes of a block, and the root.
    Moving(Kind, *const c_void, *mut c_void, usize, u32),
    /// The input and the output, the number of elements, their type, the operation, and the root.
    Reducing(Kind, *const c_void, *mut c_void, usize, c_int, c_int, u32),
}

use Arguments::{Moving, Reducing};

const BARRIER: Arguments = Moving(Kind::Barrier, std::ptr::null(), std::ptr::null_mut(), 0, 0);

#[inline(always)]
fn op_of(op: c_int) -> Outcome<Op> {
    Ok(match op {
        RINGWAY_OP_SUM => Op::Sum,
        RINGWAY_OP_PRODUCT => Op::Product,
        RINGWAY_OP_MIN => Op::Min,
        RINGWAY_OP_MAX => Op::Max,
        RINGWAY_OP_AND => Op::And,
        RINGWAY_OP_OR => Op::Or,
        RINGWAY_OP_XOR => Op::Xor,
        _ => {
            let text = "`op` is not one of RINGWAY_OP_SUM to RINGWAY_OP_XOR";
            return Err(fail(RINGWAY_ERR_ARGUMENT, text));
        }
    })
}

/// Checks an input and an output of so many blocks. They may overlap only if the shorter is the longer's
/// block of this `rank`, or both are the same.
///
/// # Safety
/// Each pointer is null, or valid for its blocks until the collective has ended.
#[inline(always)]
unsafe fn buffers(
    (input, output): (*const c_void, *mut c_void),
    (block, blocks): (usize, [usize; 2]),
    rank: usize,
) -> Outcome<(Span, Span)> {
    let span = |start: *const c_void, blocks: usize| {
        let bytes = bytes(start, block.saturating_mul(blocks))?;
        // SAFETY: the caller guarantees the bytes, since the pointer is not null or they are none.
        Outcome::Ok(unsafe { Span::new(bytes.as_ptr().cast(), bytes.len()) })
    };
    let (input, output) = (span(input, blocks[0])?, span(output, blocks[1])?);
    let (from, to) = (input.start().addr(), output.start().addr());
    let overlaps =
        from.max(to) < (from.saturating_add(input.len())).min(to.saturating_add(output.len()));
    let own = |blocks: usize| if blocks > 1 { rank * block } else { 0 };
    let is_in_place = || match blocks[0] == blocks[1] {
        true => from == to,
        false => from.wrapping_add(own(blocks[0])) == to.wrapping_add(own(blocks[1])),
    };
    if overlaps && !is_in_place() {
        let text = "`input` and `output` overlap, and are neither the same nor this rank's block of the other";
        return Err(fail(RINGWAY_ERR_ARGUMENT, text));
    }
    Ok((input, output))
}

impl Arguments {
    /// # Safety
    /// The buffers are as the header says.
    #[inline(always)]
    unsafe fn check(self, team: &Team) -> Outcome<Call> {
        let (Moving(kind, input, output, .., root) | Reducing(kind, input, output, .., root)) =
            self;
        let (rank, size, root) = (team.rank(), team.size(), root as usize);
        let at_root = |blocks| if rank == root { blocks } else { 0 };
        let blocks = match kind {
            Kind::Bcast => [0, 1],
            Kind::Reduce => [1, at_root(1)],
            Kind::Gather => [1, at_root(size)],
            Kind::Allgather => [1, size],
            Kind::Scatter => [at_root(size), 1],
            Kind::Alltoall => [size, size],
            _ => [1, 1],
        };
        let (block, reduction) = match self {
            Moving(.., block, _) => (block, None),
            Reducing(.., count, element, op, _) => {
                let element = with_element!(element, T => Outcome::Ok(T::TYPE))?;
                (
                    count.saturating_mul(element.size()),
                    Some((op_of(op)?, element)),
                )
            }
        };
        // SAFETY: the caller guarantees the blocks that the header names, which are these.
        let spans = unsafe { buffers((input, output), (block, blocks), rank) }?;
        Ok(match reduction {
            None => Call::moving(kind, spans, block, root),
            Some(reduction) => Call::reducing(kind, spans, reduction, root),
        })
    }
}

/// `arguments` is a closure so that each collective gets a copy of this, in which its kind is a constant.
///
/// # Safety
/// The team is null or has not been freed, and the buffers are as the header says.
#[inline(always)]
unsafe fn run(team: *mut ringway_team, arguments: impl FnOnce() -> Arguments) -> c_int {
    // SAFETY: the caller guarantees the team and the buffers.
    unsafe {
        enter_team(
            team,
            #[inline(always)]
            move |team| match arguments().check(team) {
                Ok(call) => Ok(team.run_call(call)?),
                Err(code) => {
                    team.refuse_call(true);
                    Err(code)
                }
            },
        )
    }
}

/// # Safety
/// As for [`run`], until the request has ended. `request` is null or writable.
unsafe fn start(
    team: *mut ringway_team,
    arguments: Arguments,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the caller guarantees the team, the buffers and `request`.
    unsafe {
        enter_team(team, |team| {
            let checked = non_null(request, "request").and_then(|_| arguments.check(team));
            let call = checked.inspect_err(|_| team.refuse_call(false))?;
            request.write(team.start_call(call).index());
            Ok(())
        })
    }
}

/// Returns once every rank has called it. These rules hold for every collective:
///
/// - All ranks make the same collectives in the same order, with the same root, length, type and
///   operation, and all use the blocking form or all the `start_` form.
/// - Ranks that differ in the call, root or length get `RINGWAY_ERR_MISMATCH`, as do those that wait for
///   a rank whose arguments are wrong. The output is then unspecified, and the team can go on.
/// - A collective that needs a lost member fails with `RINGWAY_ERR_PEER_LOST`.
/// - A team's messages never meet the program's receives and probes, nor another team's.
/// - `input` may be `output`; or, where one has a block for each rank, the other may be this rank's.
/// - `ringway_cancel` has no effect on a collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_barrier(team: *mut ringway_team) -> c_int {
    // SAFETY: the program guarantees the team.
    unsafe { run(team, || BARRIER) }
}

/// Starts a `ringway_barrier`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_barrier(
    team: *mut ringway_team,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the team and `request`.
    unsafe { start(team, BARRIER, request) }
}

/// Replaces the `len` bytes of `buffer` with the root's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_broadcast(
    team: *mut ringway_team,
    buffer: *mut c_void,
    len: usize,
    root: u32,
) -> c_int {
    let arguments = move || Moving(Kind::Bcast, std::ptr::null(), buffer, len, root);
    // SAFETY: the program guarantees the team and the buffers.
    unsafe { run(team, arguments) }
}

/// Starts a `ringway_broadcast`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_broadcast(
    team: *mut ringway_team,
    buffer: *mut c_void,
    len: usize,
    root: u32,
    request: *mut ringway_request,
) -> c_int {
    let arguments = Moving(Kind::Bcast, std::ptr::null(), buffer, len, root);
    // SAFETY: the program guarantees the team, `request`, and the buffers until the request ends.
    unsafe { start(team, arguments, request) }
}

/// Combines the `count` elements of all ranks' `input` into the root's `output`, position by position.
/// `type` is one of `RINGWAY_TYPE_`, and `op` one of `RINGWAY_OP_SUM` to `RINGWAY_OP_XOR`. The others'
/// `output` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_reduce(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    count: usize,
    r#type: c_int,
    op: c_int,
    root: u32,
) -> c_int {
    let arguments = move || Reducing(Kind::Reduce, input, output, count, r#type, op, root);
    // SAFETY: the program guarantees the team and the buffers.
    unsafe { run(team, arguments) }
}

/// Starts a `ringway_reduce`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_reduce(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    count: usize,
    r#type: c_int,
    op: c_int,
    root: u32,
    request: *mut ringway_request,
) -> c_int {
    let arguments = Reducing(Kind::Reduce, input, output, count, r#type, op, root);
    // SAFETY: the program guarantees the team, `request`, and the buffers until the request ends.
    unsafe { start(team, arguments, request) }
}

/// Like `ringway_reduce`, into every rank's `output`. Every rank gets the same bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_allreduce(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    count: usize,
    r#type: c_int,
    op: c_int,
) -> c_int {
    let arguments = move || Reducing(Kind::Allreduce, input, output, count, r#type, op, 0);
    // SAFETY: the program guarantees the team and the buffers.
    unsafe { run(team, arguments) }
}

/// Starts a `ringway_allreduce`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_allreduce(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    count: usize,
    r#type: c_int,
    op: c_int,
    request: *mut ringway_request,
) -> c_int {
    let arguments = Reducing(Kind::Allreduce, input, output, count, r#type, op, 0);
    // SAFETY: the program guarantees the team, `request`, and the buffers until the request ends.
    unsafe { start(team, arguments, request) }
}

/// Puts the `len` bytes of each rank's `input` in the root's `output`, in rank order. The others' `output`
/// is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_gather(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
    root: u32,
) -> c_int {
    let arguments = move || Moving(Kind::Gather, input, output, len, root);
    // SAFETY: the program guarantees the team and the buffers.
    unsafe { run(team, arguments) }
}

/// Starts a `ringway_gather`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_gather(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
    root: u32,
    request: *mut ringway_request,
) -> c_int {
    let arguments = Moving(Kind::Gather, input, output, len, root);
    // SAFETY: the program guarantees the team, `request`, and the buffers until the request ends.
    unsafe { start(team, arguments, request) }
}

/// Like `ringway_gather`, into every rank's `output`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_allgather(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
) -> c_int {
    let arguments = move || Moving(Kind::Allgather, input, output, len, 0);
    // SAFETY: the program guarantees the team and the buffers.
    unsafe { run(team, arguments) }
}

/// Starts a `ringway_allgather`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_allgather(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    let arguments = Moving(Kind::Allgather, input, output, len, 0);
    // SAFETY: the program guarantees the team, `request`, and the buffers until the request ends.
    unsafe { start(team, arguments, request) }
}

/// Puts each rank's block of `len` bytes, from the root's `input`, in its `output`. The others' `input` is
/// not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_scatter(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
    root: u32,
) -> c_int {
    let arguments = move || Moving(Kind::Scatter, input, output, len, root);
    // SAFETY: the program guarantees the team and the buffers.
    unsafe { run(team, arguments) }
}

/// Starts a `ringway_scatter`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_scatter(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
    root: u32,
    request: *mut ringway_request,
) -> c_int {
    let arguments = Moving(Kind::Scatter, input, output, len, root);
    // SAFETY: the program guarantees the team, `request`, and the buffers until the request ends.
    unsafe { start(team, arguments, request) }
}

/// Both buffers have a block of `len` bytes for each rank. Block j of rank i's `input` becomes block i of
/// rank j's `output`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_alltoall(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
) -> c_int {
    let arguments = move || Moving(Kind::Alltoall, input, output, len, 0);
    // SAFETY: the program guarantees the team and the buffers.
    unsafe { run(team, arguments) }
}

/// Starts a `ringway_alltoall`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_alltoall(
    team: *mut ringway_team,
    input: *const c_void,
    output: *mut c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    let arguments = Moving(Kind::Alltoall, input, output, len, 0);
    // SAFETY: the program guarantees the team, `request`, and the buffers until the request ends.
    unsafe { start(team, arguments, request) }
}
