//! Synchronisation: the calls that begin and end the times in which accesses are allowed.
//!
//! An access looks only at its target's [`Door`]. A fence, a start, and an unchecked lock of all
//! ranks leave each door for the first access to open, so they cost only for ranks that are used.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::atomic::{self, Ordering};

use ringway::Peer;

use super::command::{Command, Message};
use super::control::Mode;
use super::{Awaiting, Window, with};
use crate::abi::{Abi, GroupHandle, Out, WinHandle};
use crate::collective;
use crate::error::{Error, Result, error};
use crate::group::{self, Group};

/// A program may poll a window in a loop that makes no other call, and its messages must move.
const CALLS_PER_PROGRESS: u32 = 64;

/// Whether this rank may access another now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Door {
    Closed,
    /// It is in the group of `MPI_Win_start`, and its post has not been seen.
    Started,
    /// A thread waits for its lock, or is about to learn that it has it.
    Locking,
    Granted,
    Open,
    Locked(Mode),
}

impl Door {
    #[inline(always)]
    pub fn is_open(self) -> bool {
        matches!(self, Door::Open | Door::Locked(_))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Access {
    #[default]
    None,
    Fence,
    Start,
    Lock,
    LockAll,
}

#[derive(Default)]
pub(super) struct Epochs {
    access: Cell<Access>,
    /// The ranks whose doors are not closed.
    targets: RefCell<Vec<usize>>,
    /// The group of `MPI_Win_post`, until all of it has completed.
    exposure: RefCell<Option<Group>>,
    ranks: OnceCell<HashMap<Peer, usize>>,
    calls: Cell<u32>,
}

#[cold]
fn out_of_step(why: &str) -> Error {
    error!(RmaSync, "{why}")
}

impl Window {
    /// Waits until an access to a rank is allowed, or fails if no epoch will allow it.
    pub(super) fn open(&self, rank: usize) -> Result {
        let door = &self.targets[rank].door;
        match (door.get(), self.epochs.access.get()) {
            (Door::Open | Door::Locked(_), _) => Ok(()),
            (Door::Closed, Access::Fence | Access::LockAll) => self.enter(rank, None),
            (Door::Closed, Access::None) => Err(out_of_step(
                "no access epoch is open; first call MPI_Win_fence, MPI_Win_start, MPI_Win_lock \
                 or MPI_Win_lock_all",
            )),
            (Door::Closed, Access::Start) => Err(error!(
                RmaSync,
                "rank {rank} is not in the group that MPI_Win_start was given"
            )),
            (Door::Closed, Access::Lock) => Err(error!(RmaSync, "rank {rank} is not locked")),
            (Door::Started, _) => self.wait_on(Awaiting::Target("MPI_Win_post", rank), || {
                if door.get() == Door::Started && self.control.take_post(rank) {
                    door.set(Door::Open);
                }
                door.get() != Door::Started
            }),
            (Door::Locking | Door::Granted, _) => {
                let is_settled = || !matches!(door.get(), Door::Locking | Door::Granted);
                self.wait_on(Awaiting::Lock(rank), is_settled)?;
                self.open(rank)
            }
        }
    }

    /// Adds a rank to the epoch, under a lock if one is given.
    fn enter(&self, rank: usize, lock: Option<Mode>) -> Result {
        self.epochs.targets.borrow_mut().push(rank);
        self.targets[rank].door.set(Door::Open);
        lock.map_or(Ok(()), |mode| self.acquire(rank, mode))
    }

    /// Fails if there is an access epoch, other than a fence's that nothing has used.
    fn check_no_access(&self) -> Result {
        Err(out_of_step(match self.epochs.access.get() {
            Access::None => return Ok(()),
            Access::Fence if self.epochs.targets.borrow().is_empty() => return Ok(()),
            Access::Fence => "accesses since the last fence are unfinished; call MPI_Win_fence",
            Access::Start => "an access epoch is open; end it with MPI_Win_complete",
            Access::Lock => "this rank holds a lock; release it with MPI_Win_unlock",
            Access::LockAll => "every rank is locked; call MPI_Win_unlock_all",
        }))
    }

    fn check_no_exposure(&self) -> Result {
        match *self.epochs.exposure.borrow() {
            None => Ok(()),
            Some(_) => Err(out_of_step(
                "an exposure epoch is open; end it with MPI_Win_wait",
            )),
        }
    }

    pub(super) fn check_no_epoch(&self) -> Result {
        self.check_no_access()?;
        self.check_no_exposure()
    }

    /// Completes the accesses to some ranks, and closes their doors. A failure stops nothing else.
    fn close(&self, ranks: &[usize]) -> Result {
        let is_start = self.epochs.access.get() == Access::Start;
        let mut outcome = Ok(());
        for &rank in ranks {
            if is_start {
                // A target counts completions from its post on.
                outcome = outcome.and(self.open(rank));
            }
            let target = &self.targets[rank];
            let last = match target.door.get() {
                _ if target.control.is_some() => None,
                Door::Locked(mode) => Some(Command::Unlock(mode)),
                _ => is_start.then_some(Command::Complete),
            };
            outcome = outcome.and(last.map_or(Ok(()), |last| self.end_with(rank, last)));
            self.send_batch(rank);
        }
        // SeqCst, as in `settle`.
        atomic::fence(Ordering::SeqCst);
        for &rank in ranks {
            outcome = outcome.and(self.drain(rank, false));
            let target = &self.targets[rank];
            match (target.door.replace(Door::Closed), target.control) {
                (Door::Locked(mode), Some(control)) => {
                    outcome = outcome.and(self.release(rank, control, mode));
                }
                (Door::Open, Some(control)) if is_start => {
                    control.complete();
                    self.device().wake(self.peer(rank));
                }
                _ => {}
            }
        }
        outcome
    }

    fn close_all(&self, next: Access) -> Result {
        let mut ranks = self.epochs.targets.take();
        let outcome = self.close(&ranks);
        ranks.clear();
        self.epochs.targets.replace(ranks);
        self.epochs.access.set(next);
        outcome
    }

    /// Ends a call with which a program may poll.
    #[inline]
    pub(super) fn tend(&self) {
        let calls = self.epochs.calls.get().wrapping_add(1);
        self.epochs.calls.set(calls);
        if self.is_served.get() || calls.is_multiple_of(CALLS_PER_PROGRESS) {
            self.device().progress();
        }
    }

    fn fence(&self, is_last: bool) -> Result {
        if self.epochs.access.get() != Access::Fence {
            self.check_no_access()?;
        }
        self.check_no_exposure()?;
        let outcome = self.close_all(if is_last { Access::None } else { Access::Fence });
        outcome.and(collective::synchronise(&self.comm))
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let all = || self.comm.peers.iter().copied().zip(0..).collect();
        let ranks = self.epochs.ranks.get_or_init(all);
        let rank_of = |(nth, peer)| {
            let found = ranks.get(peer).copied();
            found.ok_or_else(|| error!(Group, "rank {nth} of group is not in the window"))
        };
        group.iter().enumerate().map(rank_of).collect()
    }

    fn post(&self, group: Group) -> Result {
        self.check_no_exposure()?;
        let ranks = self.ranks_of(&group)?;
        self.epochs.exposure.replace(Some(group));
        for rank in ranks {
            match self.targets[rank].control {
                Some(control) => {
                    control.post(self.comm.rank());
                    self.device().wake(self.peer(rank));
                }
                None => self.send(rank, Message::Posted, Vec::new()),
            }
        }
        Ok(())
    }

    fn start(&self, group: Group) -> Result {
        self.check_no_access()?;
        let ranks = self.ranks_of(&group)?;
        for &rank in &ranks {
            self.targets[rank].door.set(Door::Started);
        }
        self.epochs.targets.replace(ranks);
        self.epochs.access.set(Access::Start);
        Ok(())
    }

    fn complete(&self) -> Result {
        match self.epochs.access.get() {
            Access::Start => self.close_all(Access::None),
            _ => Err(out_of_step("no epoch was begun with MPI_Win_start")),
        }
    }

    /// Ends the exposure epoch once every origin has completed, and says whether it did.
    fn end_exposure(&self, waits: bool) -> Result<bool> {
        let group = self.epochs.exposure.borrow().clone();
        let group = group.ok_or_else(|| out_of_step("no epoch was begun with MPI_Win_post"))?;
        let mut has_ended = false;
        if !waits {
            self.device().progress();
        }
        self.wait_on(Awaiting::Origins(&group), || {
            has_ended = self.control.take_completions(group.len());
            has_ended || !waits && group.iter().all(|&it| self.device().check_peer(it).is_ok())
        })?;
        if has_ended {
            self.epochs.exposure.take();
        }
        Ok(has_ended)
    }

    fn lock(&self, rank: c_int, mode: Mode, is_checked: bool) -> Result {
        let rank = self.check_rank("rank", rank)?;
        if self.epochs.access.get() != Access::Lock {
            self.check_no_access()?;
        } else if self.targets[rank].door.get() != Door::Closed {
            return Err(error!(RmaSync, "rank {rank} is already locked by this one"));
        }
        self.epochs.access.set(Access::Lock);
        (self.enter(rank, is_checked.then_some(mode))).inspect_err(|_| self.leave(rank))
    }

    fn leave(&self, rank: usize) {
        let mut targets = self.epochs.targets.borrow_mut();
        targets.retain(|&it| it != rank);
        if targets.is_empty() {
            self.epochs.access.set(Access::None);
        }
    }

    fn unlock(&self, rank: c_int) -> Result {
        let rank = self.check_rank("rank", rank)?;
        if self.epochs.access.get() != Access::Lock || !self.targets[rank].door.get().is_open() {
            return Err(error!(
                RmaSync,
                "rank {rank} was not locked with MPI_Win_lock"
            ));
        }
        let outcome = self.close(&[rank]);
        self.leave(rank);
        self.tend();
        outcome
    }

    fn lock_all(&self, is_checked: bool) -> Result {
        self.check_no_access()?;
        self.epochs.access.set(Access::LockAll);
        // One by one, and in the same order everywhere. Otherwise two ranks could each wait behind
        // an exclusive request which waits for the other.
        let mut ranks = 0..if is_checked { self.targets.len() } else { 0 };
        ranks.try_for_each(|rank| self.enter(rank, Some(Mode::Shared)))
    }

    fn unlock_all(&self) -> Result {
        if self.epochs.access.get() != Access::LockAll {
            return Err(out_of_step("no epoch was begun with MPI_Win_lock_all"));
        }
        let outcome = self.close_all(Access::None);
        self.tend();
        outcome
    }

    #[inline]
    fn flush(&self, rank: c_int, locally: bool) -> Result {
        let rank = self.check_rank("rank", rank)?;
        match self.epochs.access.get() {
            Access::LockAll => {}
            Access::Lock if self.targets[rank].door.get().is_open() => {}
            _ => return Err(error!(RmaSync, "rank {rank} is not locked")),
        }
        self.drain(rank, locally)?;
        self.settle(locally);
        Ok(())
    }

    fn flush_all(&self, locally: bool) -> Result {
        if !matches!(self.epochs.access.get(), Access::Lock | Access::LockAll) {
            return Err(out_of_step("no rank is locked"));
        }
        let mut outcome = Ok(());
        if self.is_served.get() {
            // Other threads may lock and unlock during the waits.
            let ranks = self.epochs.targets.borrow().clone();
            ranks.iter().for_each(|&rank| self.send_batch(rank));
            for rank in ranks {
                outcome = outcome.and(self.drain(rank, locally));
            }
        }
        self.settle(locally);
        outcome
    }

    #[inline]
    fn settle(&self, locally: bool) {
        if !locally {
            // SeqCst: of two ranks that each put, flush and get, one must see the other's put.
            atomic::fence(Ordering::SeqCst);
        }
        self.tend();
    }
}

/// The assertions that change what a call does. The others are only allowed.
struct Assertions {
    no_check: bool,
    no_succeed: bool,
}

#[inline]
fn assertions<A: Abi>(bits: c_int) -> Result<Assertions> {
    let [no_check, .., no_succeed] = A::WIN_MODES.map(|mode| bits & mode != 0);
    match A::WIN_MODES.iter().fold(bits, |rest, mode| rest & !mode) {
        0 => Ok(Assertions {
            no_check,
            no_succeed,
        }),
        _ => Err(error!(
            Assert,
            "assert is {bits}, which is not made of a window's MPI_MODE_ constants"
        )),
    }
}

pub fn fence<A: Abi>(assert: c_int, win: WinHandle<A>) -> Result {
    with(win, |it| it.fence(assertions::<A>(assert)?.no_succeed))
}

pub fn post<A: Abi>(group: GroupHandle<A>, assert: c_int, win: WinHandle<A>) -> Result {
    with(win, |window| {
        assertions::<A>(assert)?;
        window.post(group::find("group", group)?)
    })
}

pub fn start<A: Abi>(group: GroupHandle<A>, assert: c_int, win: WinHandle<A>) -> Result {
    with(win, |window| {
        assertions::<A>(assert)?;
        window.start(group::find("group", group)?)
    })
}

pub fn complete<A: Abi>(win: WinHandle<A>) -> Result {
    with(win, |window| window.complete())
}

pub fn wait<A: Abi>(win: WinHandle<A>) -> Result {
    with(win, |window| window.end_exposure(true).map(drop))
}

pub fn test<A: Abi>(win: WinHandle<A>, flag: Out<c_int>) -> Result {
    with(win, |window| {
        let flag = flag.check("flag")?;
        flag.set(window.end_exposure(false)?.into());
        Ok(())
    })
}

pub fn lock<A: Abi>(kind: c_int, rank: c_int, assert: c_int, win: WinHandle<A>) -> Result {
    with(win, |window| {
        let mode = match A::LOCK_TYPES.map(|it| it == kind) {
            [true, _] => Mode::Exclusive,
            [_, true] => Mode::Shared,
            _ => {
                let choice = "MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED";
                return Err(error!(Locktype, "lock_type is {kind}, not {choice}"));
            }
        };
        let is_checked = !assertions::<A>(assert)?.no_check;
        match rank == A::PROC_NULL {
            true => Ok(()),
            false => window.lock(rank, mode, is_checked),
        }
    })
}

pub fn unlock<A: Abi>(rank: c_int, win: WinHandle<A>) -> Result {
    with(win, |window| match rank == A::PROC_NULL {
        true => Ok(()),
        false => window.unlock(rank),
    })
}

pub fn lock_all<A: Abi>(assert: c_int, win: WinHandle<A>) -> Result {
    with(win, |it| it.lock_all(!assertions::<A>(assert)?.no_check))
}

pub fn unlock_all<A: Abi>(win: WinHandle<A>) -> Result {
    with(win, |window| window.unlock_all())
}

pub fn flush<A: Abi, const LOCALLY: bool>(rank: c_int, win: WinHandle<A>) -> Result {
    with(win, |window| match rank == A::PROC_NULL {
        true => Ok(()),
        false => window.flush(rank, LOCALLY),
    })
}

pub fn flush_all<A: Abi, const LOCALLY: bool>(win: WinHandle<A>) -> Result {
    with(win, |window| window.flush_all(LOCALLY))
}

pub fn sync<A: Abi>(win: WinHandle<A>) -> Result {
    with(win, |window| {
        window.settle(false);
        Ok(())
    })
}
