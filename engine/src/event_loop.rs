//! Waiting in the embedder's own event loop.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use ringway_fabrics::Fabric;

use crate::{Device, Error};

impl Device {
    /// A descriptor to wait on, for reading, after [`Device::arm`]. It is the same each time, and
    /// is never to be read.
    pub fn descriptor(&self) -> Result<BorrowedFd<'_>, Error> {
        if let Some(lookout) = self.lookout.get() {
            return Ok(lookout.as_fd());
        }
        let lookout = self
            .with(|core| core.fabric.lookout())
            .map_err(Error::of_fabric)?;
        Ok(self.lookout.get_or_init(|| lookout).as_fd())
    }

    /// Makes progress, and gives the longest time for which the caller may then wait on
    /// [`Device::descriptor`]. It is zero if something has moved: look at the requests, and come
    /// back. It must be the last call on the device before each wait, by any thread.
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
        let state = || self.with(|core| (core.moves(), core.has_active()));
        let before = state();
        self.with(|core| core.fabric.wake_up());
        self.progress();
        // A doze costs every thread of the peers a fence, so it waits until things are still.
        if state() == before {
            self.with(|core| core.fabric.doze());
            self.progress();
        }
        let is_still = state() == before;
        (self.with(|core| is_still.then(|| core.fabric.fall_asleep())?)).unwrap_or_default()
    }
}
