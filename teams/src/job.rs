//! Joining a job, and leaving it.

use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, ptr};

use ringway::{Device, Error, Prepared, Shared};

use crate::member::Member;
use crate::{SharedTeam, Team};

/// Joins the job that started this process, opens a device, and waits for the other ranks to do so.
///
/// What the launcher says of hosts, CPUs and its own process replaces what `prepared` says. With no
/// launcher this is rank 0 of 1. Under a launcher a process joins once, and does not also use MPI.
pub fn join(prepared: Prepared) -> Result<Job, Error> {
    let (member, prepared) = Member::join(prepared)?;
    let device = Rc::new(ringway::init(prepared)?);
    // SAFETY: the job keeps the device in place for longer than the team, and lends the team out for
    // no longer than itself.
    let team = member.meet(unsafe { &*Rc::as_ptr(&device) })?;
    Ok(Job {
        team: team.without_waiting(),
        device,
        member,
    })
}

/// Like [`join`], with a device for any number of threads.
pub fn join_shared(prepared: Prepared) -> Result<SharedJob, Error> {
    let (member, prepared) = Member::join(prepared)?;
    let shared = Arc::new(ringway::init_shared(prepared)?);
    // SAFETY: as in `join`.
    let team = SharedTeam::made_by(unsafe { &*ptr::from_ref(&*shared) }, |device| {
        member.meet(device).map(Team::without_waiting)
    })?;
    Ok(SharedJob {
        team,
        shared,
        member,
    })
}

/// A rank of a job, with its device and the team of all ranks.
///
/// Dropping it without [`Job::leave`] waits for nothing, and tells the launcher that the rank failed.
pub struct Job {
    // The fields drop in this order.
    team: Team<'static>,
    device: Rc<Device>,
    member: Member,
}

/// A [`Job`] that any thread may use at any time.
pub struct SharedJob {
    // The fields drop in this order.
    team: SharedTeam<'static>,
    shared: Arc<Shared>,
    member: Member,
}

impl Job {
    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.team.rank()
    }

    /// How many ranks the job has.
    pub fn size(&self) -> usize {
        self.team.size()
    }

    /// The device. [`Team::peer`] gives each rank's peer on it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The team of all ranks.
    pub fn team(&self) -> &Team<'_> {
        &self.team
    }

    /// Serves the other ranks until each has called this or is lost. Then it closes the device, and
    /// tells the launcher that the rank ends normally.
    pub fn leave(self) -> Result<(), Error> {
        self.member.part(&self.team);
        drop((self.team, self.device));
        self.member.finish()
    }

    /// Ends every rank of the job with `status`. The user sees `message` once, with this rank's number.
    pub fn abort(&self, status: i32, message: &str) -> ! {
        self.member.abort(status, message)
    }
}

impl SharedJob {
    /// As [`Job::rank`].
    pub fn rank(&self) -> usize {
        self.team.with(|team| team.rank())
    }

    /// As [`Job::size`].
    pub fn size(&self) -> usize {
        self.team.with(|team| team.size())
    }

    /// As [`Job::device`].
    pub fn device(&self) -> &Shared {
        &self.shared
    }

    /// As [`Job::team`].
    pub fn team(&self) -> &SharedTeam<'_> {
        &self.team
    }

    /// As [`Job::leave`].
    pub fn leave(self) -> Result<(), Error> {
        self.team.with(|team| self.member.part(team));
        drop((self.team, self.shared));
        self.member.finish()
    }

    /// As [`Job::abort`].
    pub fn abort(&self, status: i32, message: &str) -> ! {
        self.member.abort(status, message)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Job").field(&self.team).finish()
    }
}

impl fmt::Debug for SharedJob {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("SharedJob").field(&self.team).finish()
    }
}
