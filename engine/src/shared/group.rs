//! One lock and one wait over several devices.

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::thread::yield_now;
use std::time::{Duration, Instant};

use ringway_fabrics::Progress;
use ringway_fabrics::process::reserve_standard_descriptors;
use ringway_fabrics::wait_set::WaitSet;

use super::queue::{Leave, Notify, WaitQueue};
use crate::wait_policy::{Action, IdleTimer, LONG_SLEEP, Role, STANDBY};
use crate::{Device, Error};

/// The lock of a [`DeviceGroup`]. It works as a [`Shared`](crate::Shared) device's does.
pub struct GroupLock(WaitQueue);

impl GroupLock {
    /// Fails if the system refuses a descriptor.
    pub fn new() -> Result<GroupLock, Error> {
        let _reserved = reserve_standard_descriptors();
        let wait_set = WaitSet::new(std::iter::empty())
            .map_err(|error| Error::System(format!("cannot make an epoll set: {error}")))?;
        Ok(GroupLock(WaitQueue::new(wait_set)))
    }
}

/// Devices that a binding locks, and waits on, together; such as the endpoints of a libfabric
/// domain. Devices may join or leave whenever the lock is held.
pub trait DeviceGroup {
    /// `None` if one thread at a time uses the group.
    fn group_lock(&self) -> Option<&GroupLock>;

    /// Calls `visit` with each device.
    fn for_each_device(&self, visit: impl FnMut(&Device));

    /// Makes progress on each device, and handles the requests that have ended.
    fn progress(&self);

    /// Runs `work` under the lock. Calls may nest. Afterwards, threads that sleep in
    /// [`DeviceGroup::wait_until`] check their conditions again.
    #[inline(always)]
    fn locked<T>(&self, work: impl FnOnce() -> T) -> T {
        let _leave = self.group_lock().map(|lock| Leave::enter(&lock.0));
        work()
    }

    /// Makes progress until `check`, which runs under the lock, returns a value; or for `timeout`.
    /// It yields between polls and sleeps after `progress.spin`, both with the lock released.
    fn wait_until<T>(
        &self,
        timeout: Duration,
        mut check: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let queue = self.group_lock().map(|lock| &lock.0);
        let _leave = queue.map(Leave::enter);
        let (start, mut timer) = (Instant::now(), IdleTimer::default());
        loop {
            // Progress here could consume a wake-up that is meant for the watcher.
            let watched = queue.filter(|queue| queue.has_watcher());
            let mut armed = None;
            if watched.is_none() {
                self.progress();
                if decide(self, Role::Yielding, &mut timer, start.elapsed()) == Action::Sleep {
                    armed = Some(arm(self));
                }
            }
            let (found, left) = (check(), timeout.saturating_sub(start.elapsed()));
            if found.is_some() || left.is_zero() {
                // `check` may have made progress too.
                queue.inspect(|queue| queue.wake_watcher());
                return Ok(found);
            }
            match (armed.transpose()?, queue) {
                (Some((_, Duration::ZERO)), _) => timer = IdleTimer::default(),
                (Some((descriptors, longest)), None) => poll(descriptors, longest.min(left)),
                (Some((descriptors, longest)), Some(queue)) => {
                    watch(queue, descriptors, longest.min(left))
                }
                (None, Some(queue)) if watched.is_some() => queue.follow(LONG_SLEEP.min(left)),
                (None, Some(queue)) => queue.unlocked(yield_now),
                (None, None) => yield_now(),
            }
        }
    }

    /// The body of a progress thread, for a group that has a lock. `check` runs under the lock
    /// after whatever may have changed anything, and within a millisecond of another thread's call.
    ///
    /// It returns `None` to stop, and otherwise whether a thread is blocked outside the group until
    /// this one has news for it. If none is, this one stands by while others make calls.
    fn progress_in_background(&self, mut check: impl FnMut() -> Option<bool>) -> Result<(), Error> {
        let queue = &self.group_lock().expect("the group has a lock").0;
        let _leave = Leave::enter(queue);
        let role = Role::ProgressThread {
            others_poll: false,
            others_call: false,
        };
        let (start, mut timer, mut others_call) = (Instant::now(), IdleTimer::default(), false);
        loop {
            // Progress here could consume a wake-up that is meant for the watcher.
            let mut armed = None;
            if !queue.has_watcher() {
                self.progress();
                if others_call {
                    timer = IdleTimer::default();
                } else if decide(self, role, &mut timer, start.elapsed()) == Action::Sleep {
                    armed = Some(arm(self)?).filter(|(_, longest)| !longest.is_zero());
                }
            }
            let (is_awaited, mut entries) = (check(), queue.entries());
            match (is_awaited, armed) {
                (None, _) => return Ok(()),
                _ if queue.has_watcher() => queue.follow(LONG_SLEEP),
                (_, Some((descriptors, longest))) => watch(queue, descriptors, longest),
                // A sleep on the descriptors would cost each of those calls a wake-up.
                (Some(false), _) if others_call => queue.follow(STANDBY),
                _ => {
                    queue.unlocked(yield_now);
                    // This thread's own entry counts too, unless the lock is biased to it.
                    entries = entries.wrapping_add((queue.entries() != entries).into());
                }
            }
            others_call = queue.entries() != entries;
        }
    }

    /// Has the progress thread, if there is one, run its `check` at once.
    fn wake_background(&self) {
        if let Some(lock) = self.group_lock() {
            self.locked(|| lock.0.notify_followers(Notify::Required));
        }
    }
}

/// Sleeps as the queue's watcher.
fn watch(queue: &WaitQueue, mut descriptors: Vec<RawFd>, longest: Duration) {
    queue.watch_with(|wait_set| {
        descriptors.push(wait_set.as_fd().as_raw_fd());
        poll(descriptors, longest);
    });
}

/// The first device's policy stands for the group's. An empty group has nothing to poll.
fn decide(
    group: &(impl DeviceGroup + ?Sized),
    role: Role,
    timer: &mut IdleTimer,
    now: Duration,
) -> Action {
    let (mut moves, mut action) = (0_u32, None);
    group.for_each_device(|device| moves = moves.wrapping_add(device.with(|core| core.moves())));
    group.for_each_device(|device| {
        action.get_or_insert_with(|| {
            device.with(|core| {
                let idle = timer.check(core.policy(), moves, now);
                core.decide(role, idle, core.fabric.now())
            })
        });
    });
    action.unwrap_or(Action::Sleep)
}

/// Arms every device. Returns their descriptors, and the longest time to wait on them.
fn arm(group: &(impl DeviceGroup + ?Sized)) -> Result<(Vec<RawFd>, Duration), Error> {
    let (mut descriptors, mut longest) = (Vec::new(), LONG_SLEEP);
    group.for_each_device(|device| {
        descriptors.push(device.descriptor().map(|it| it.as_raw_fd()));
        longest = longest.min(device.arm());
    });
    Ok((descriptors.into_iter().collect::<Result<_, _>>()?, longest))
}

/// The descriptors are plain numbers, since another thread may close a device during the sleep.
fn poll(descriptors: Vec<RawFd>, longest: Duration) {
    let wait = |fd| libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    };
    let mut waits = Vec::from_iter(descriptors.into_iter().map(wait));
    let ms = longest.as_micros().div_ceil(1000) as libc::c_int;
    // SAFETY: the vector has that length. A failure is an early return, which the wait allows for.
    unsafe { libc::poll(waits.as_mut_ptr(), waits.len() as _, ms) };
}
