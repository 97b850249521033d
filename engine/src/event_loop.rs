//! Waiting in the embedder's own event loop.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use crate::{Device, Error};

impl Device {
    /// A descriptor to wait on, for reading, after [`Device::arm`]. Each call returns the same
    /// descriptor, which must never be read.
    pub fn descriptor(&self) -> Result<BorrowedFd<'_>, Error> {
        if let Some(wait_set) = self.wait_set.get() {
            return Ok(wait_set.as_fd());
        }
        let wait_set = self
            .with(|core| core.fabric.wait_set())
            .map_err(Error::of_fabric)?;
        Ok(self.wait_set.get_or_init(|| wait_set).as_fd())
    }

    /// Makes progress, and gives the longest time for which the caller may then wait on
    /// [`Device::descriptor`]. The time is zero if something has moved: check the requests, and
    /// call again. This must be the last call on the device before each wait, by any thread.
    ///
    /// ```
    /// use ringway::{Filter, ThreadLevel};
    /// use rustix::event::{PollFd, PollFlags, poll};
    ///
    /// let device = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
    /// let request = device.start_receive(Filter::any(), vec![0; 5]);
    /// # device.send(device.add_peer(&device.address())?, 0.into(), b"hello")?;
    /// while !request.is_done() {
    ///     let mut waits = [PollFd::from_borrowed_fd(device.descriptor()?, PollFlags::IN)];
    ///     poll(&mut waits, Some(&device.arm().try_into()?))?;
    /// }
    /// assert_eq!(request.wait().1, b"hello");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn arm(&self) -> Duration {
        let state = || self.with(|core| (core.moves(), core.requests.has_calls));
        let before = state();
        self.with(|core| core.fabric.wake_up());
        self.progress();
        // Arming runs a `membarrier` on every peer's threads, so it waits until nothing moves.
        if state() == before {
            self.with(|core| core.arm());
            self.progress();
        }
        let is_idle = state() == before;
        (self.with(|core| is_idle.then(|| core.fabric.fall_asleep())?)).unwrap_or_default()
    }
}
