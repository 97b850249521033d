//! Joining a job, and teams.

use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::{ptr, slice};

use ringway::Peer;
use ringway_teams::Team;
use ringway_teams::binding::Member;

use crate::device::{User, enter, peer_at, ringway_close, ringway_device, ringway_peer};
use crate::error::{
    Outcome, RINGWAY_ERR_ARGUMENT, RINGWAY_ERR_BUSY, RINGWAY_ERR_RANGE, RINGWAY_OK, fail, non_null,
    pass_on, return_code,
};
use crate::start::ringway_setup;

/// Peers that make the same collectives in the same order. A member's rank is its place in the list.
pub struct ringway_team {
    /// Made, used and dropped only within [`enter`].
    team: Team<'static>,
    /// Only a job's team has one.
    member: Option<Member>,
    user: User,
}

/// The job that `ringway_abort` ends.
static JOINED: Mutex<Option<Member>> = Mutex::new(None);

fn set_joined(member: Option<Member>) {
    *JOINED.lock().unwrap_or_else(PoisonError::into_inner) = member;
}

/// Runs the body of a call on a team, under its device's lock if that has one.
///
/// # Safety
/// The team is null, or has not been freed.
#[inline(always)]
pub(crate) unsafe fn enter_team(
    team: *const ringway_team,
    work: impl FnOnce(&Team) -> Outcome,
) -> c_int {
    // SAFETY: the caller guarantees the team, which keeps its device open.
    unsafe {
        match team.as_ref() {
            Some(it) => enter(
                it.user.device(),
                #[inline(always)]
                move |_| work(&it.team),
            ),
            None => return_code(|| non_null(team, "team").map(drop)),
        }
    }
}

/// Joins the job that started this process, under `ringway run`, MPICH's `mpiexec`, Open MPI's `mpirun`
/// or `srun`. It opens a device, waits for the other ranks, and gives the team of them all. With no
/// launcher, this is rank 0 of 1. Under a launcher a process joins once, and does not also use MPI.
///
/// It frees the setup even if it fails. `rank` and `size` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_join(
    setup: *mut ringway_setup,
    device: *mut *mut ringway_device,
    team: *mut *mut ringway_team,
    rank: *mut u32,
    size: *mut u32,
) -> c_int {
    // SAFETY: the program guarantees a setup that `ringway_pre_init` boxed, and that the other pointers
    // are null or writable. The device is open from its box on.
    return_code(|| unsafe {
        let prepared = Box::from_raw(non_null(setup, "setup")?.as_ptr()).0;
        let (device, team) = (non_null(device, "device")?, non_null(team, "team")?);
        device.write(ptr::null_mut());
        team.write(ptr::null_mut());
        let (member, prepared) = Member::join(prepared)?;
        set_joined(Some(member.clone()));
        let open = Box::into_raw(Box::new(ringway_device::open(prepared)?));
        let code = enter(open, |inner| {
            let all = member.meet(inner)?;
            for (into, value) in [(rank, all.rank()), (size, all.size())] {
                into.as_mut().into_iter().for_each(|it| *it = value as u32);
            }
            team.write(Box::into_raw(Box::new(ringway_team {
                team: all,
                member: Some(member),
                user: User::of(open),
            })));
            device.write(open);
            Ok(())
        });
        if code != RINGWAY_OK {
            drop(Box::from_raw(open));
        }
        pass_on(code)
    })
}

/// Frees a team once `before` has succeeded, and gives its device.
///
/// # Safety
/// The team is not null and has not been freed, and no other thread uses it.
unsafe fn free(
    team: *mut ringway_team,
    before: impl FnOnce(&ringway_team) -> Outcome,
) -> Outcome<*const ringway_device> {
    // SAFETY: the caller guarantees the team, which was boxed and keeps its device open. The second
    // user keeps a callback from closing the device while the team waits for its collectives.
    unsafe {
        let user = User::of((*team).user.device());
        pass_on(enter(user.device(), |_| {
            if (*team).team.is_in_blocking_call() {
                let text = "the team is in a collective; free it once that has returned";
                return Err(fail(RINGWAY_ERR_BUSY, text));
            }
            before(&*team)?;
            drop(Box::from_raw(team));
            Ok(())
        }))?;
        Ok(user.device())
    }
}

/// Leaves the job whose team `ringway_join` gave. It serves the other ranks until each has called this
/// or is lost, frees the team, closes the device, and tells the launcher that the rank ends normally.
/// A rank that ends without it has failed. It fails, and does nothing, while the device has windows or
/// other teams, or in a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_leave(team: *mut ringway_team) -> c_int {
    // SAFETY: the program guarantees that the team is null or has not been freed, and that no other call
    // is using it or its device.
    return_code(|| unsafe {
        let Some(member) = non_null(team, "team")?.as_ref().member.clone() else {
            let text = "this team is not a job's; free it with ringway_free_team";
            return Err(fail(RINGWAY_ERR_ARGUMENT, text));
        };
        let device = free(team, |it| {
            // The team is one user, and `free` another.
            if it.user.count() > 2 {
                let text = "the device has windows or other teams, or this is one of its callbacks; \
                            release them first";
                return Err(fail(RINGWAY_ERR_BUSY, text));
            }
            member.part(&it.team);
            Ok(())
        })?;
        pass_on(ringway_close(device.cast_mut()))?;
        set_joined(None);
        Ok(member.finish()?)
    })
}

/// Ends every rank of the job with `status`, and does not return. The user sees `message`, which may be
/// NULL, once. Any thread may call it, also after `ringway_join` has failed. Outside a job it ends this
/// process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_abort(status: c_int, message: *const c_char) -> ! {
    // SAFETY: the program guarantees a C string, if the pointer is not null.
    let message = (!message.is_null()).then(|| unsafe { CStr::from_ptr(message) });
    let message = message
        .unwrap_or(c"ringway_abort was called")
        .to_string_lossy();
    // The lock stays held, so that the rank cannot finish meanwhile.
    if let Some(member) = &*JOINED.lock().unwrap_or_else(PoisonError::into_inner) {
        member.abort(status, &message);
    }
    // There is nowhere to report that standard error has failed.
    let _ = std::io::stderr().write_all(format!("ringway: aborted: {message}\n").as_bytes());
    // A failure must not read as success once the system has cut it to eight bits.
    std::process::exit(if status != 0 && status as u8 == 0 {
        1
    } else {
        status
    })
}

/// Forms a team with the other `peers`, which all call this with the same devices in the same order, and
/// the same `key`. The list includes this device's own peer. The key tells apart teams that threads form
/// at the same time; otherwise any will do. It waits for every member.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_form_team(
    device: *mut ringway_device,
    peers: *const ringway_peer,
    count: u32,
    key: u32,
    team: *mut *mut ringway_team,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, that `peers` is null or has `count`
    // peers, and that `team` is null or writable.
    unsafe {
        enter(device, |inner| {
            let (into, user) = (non_null(team, "team")?, User::of(device));
            into.write(ptr::null_mut());
            let peers = slice::from_raw_parts(non_null(peers, "peers")?.as_ptr(), count as usize);
            let peers = peers.iter().map(|&it| peer_at(inner, it));
            into.write(Box::into_raw(Box::new(ringway_team {
                team: Team::new(inner, &peers.collect::<Outcome<Vec<Peer>>>()?, key)?,
                member: None,
                user,
            })));
            Ok(())
        })
    }
}

/// Frees a team from `ringway_form_team`, which may be NULL, once its collectives under way have ended.
/// It waits for no other member, and their requests are still to be waited for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_free_team(team: *mut ringway_team) -> c_int {
    let is_formed = |it: &ringway_team| match it.member {
        None => Ok(()),
        Some(_) => Err(fail(
            RINGWAY_ERR_ARGUMENT,
            "this is a job's team; call ringway_leave",
        )),
    };
    return_code(|| match team.is_null() {
        true => Ok(()),
        // SAFETY: the program guarantees that the team has not been freed, and that no other thread
        // uses it.
        false => unsafe { free(team, is_formed) }.map(drop),
    })
}

/// Gives the peer of a rank, for the device's own calls. In a large job, the first use of a rank on
/// another host asks the launcher for its address, and ends the job if that fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_team_peer(
    team: *mut ringway_team,
    rank: u32,
    peer: *mut ringway_peer,
) -> c_int {
    // SAFETY: the program guarantees the team, and that `peer` is null or writable.
    unsafe {
        enter_team(team, |team| {
            non_null(peer, "peer")?.write(team.peer(rank as usize)?.number());
            Ok(())
        })
    }
}

/// Gives the rank of a peer, or fails with `RINGWAY_ERR_RANGE` if that is no member. In a large job, a
/// peer that `ringway_team_peer` has not given may cost a fetch of every address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_team_rank(
    team: *mut ringway_team,
    peer: ringway_peer,
    rank: *mut u32,
) -> c_int {
    // SAFETY: the program guarantees the team, and that `rank` is null or writable.
    unsafe {
        enter_team(team, |team| {
            let peer = peer_at(team.device(), peer)?;
            let found = (team.rank_of(peer))
                .ok_or_else(|| fail(RINGWAY_ERR_RANGE, format_args!("{peer} is not in the team")));
            non_null(rank, "rank")?.write(found? as u32);
            Ok(())
        })
    }
}
