//! A team on a device that threads share.

use std::fmt;
use std::mem::ManuallyDrop;

use ringway::{Device, Error, Peer, Request, Shared, Status};

use crate::Team;

/// A [`Team`] on a [`Shared`] device, which any thread may use.
///
/// The ranks must still agree on the order of its collectives. So threads or tasks that make theirs
/// independently each need a team.
///
/// ```
/// use ringway::ThreadLevel;
/// use ringway_teams::Op;
///
/// let job = ringway_teams::join_shared(ringway::pre_init(ThreadLevel::Multiple)?)?;
/// job.team().with(|team| team.barrier())?;
/// let sum = job.team().start(|team| team.start_allreduce(vec![1.5, 2.0], Op::Sum));
/// let (result, sum) = futures_executor::block_on(sum);
/// result?;
/// assert_eq!(sum[1], 2.0 * job.size() as f64);
/// job.leave()?;
/// # Ok::<(), ringway::Error>(())
/// ```
pub struct SharedTeam<'device> {
    shared: &'device Shared,
    team: ManuallyDrop<Team<'device>>,
}

// SAFETY: the team is made, used and dropped only under the device's lock.
unsafe impl Send for SharedTeam<'_> {}
// SAFETY: likewise.
unsafe impl Sync for SharedTeam<'_> {}

impl<'device> SharedTeam<'device> {
    /// As [`Team::new`].
    pub fn new(shared: &'device Shared, peers: &[Peer], key: u32) -> Result<Self, Error> {
        SharedTeam::made_by(shared, |device| Team::new(device, peers, key))
    }

    pub(crate) fn made_by(
        shared: &'device Shared,
        make: impl FnOnce(&'device Device) -> Result<Team<'device>, Error>,
    ) -> Result<Self, Error> {
        // SAFETY: this call is within `with`, and so is every later use of the team.
        let team = ManuallyDrop::new(shared.with(|_| make(unsafe { shared.device() }))?);
        Ok(SharedTeam { shared, team })
    }

    /// Runs `work` under the device's lock, on the terms of [`Shared::with`].
    #[inline]
    pub fn with<T>(&self, work: impl FnOnce(&Team) -> T) -> T {
        self.shared.with(|_| work(&self.team))
    }

    /// Starts a collective at once, for a task that may move between threads. Dropping the future is
    /// dropping the request.
    ///
    /// # Panics
    /// If `start` gives a request of another device.
    pub fn start<B: Send>(
        &self,
        start: impl for<'team> FnOnce(&'team Team) -> Request<'team, B>,
    ) -> impl Future<Output = (Result<Status, Error>, B)> + Send {
        ringway::layer::start_shared(self.shared, || start(&self.team))
    }
}

impl Drop for SharedTeam<'_> {
    fn drop(&mut self) {
        // SAFETY: `self` is being dropped, so the team is not used again.
        (self.shared).with(|_| unsafe { ManuallyDrop::drop(&mut self.team) });
    }
}

impl fmt::Debug for SharedTeam<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with(|team| out.debug_tuple("SharedTeam").field(team).finish())
    }
}
