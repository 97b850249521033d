//! Where a relay's pipes wait for it to start.
//!
//! The limit on open files applies to a table of descriptors, and a thread can have its own. So
//! under a low limit each relay's thread does, and is sent its pipes one by one.

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::mpsc::{self, Sender};
use std::thread;

use crate::launcher::channel::{Channel, Message};

type Work = Box<dyn FnOnce(Vec<OwnedFd>) + Send>;

/// Descriptors for a thread.
pub(in crate::launcher) enum Annex {
    Shared(Vec<OwnedFd>),
    Apart(Channel, Sender<Work>),
}

impl Annex {
    pub fn new(is_apart: bool) -> io::Result<Annex> {
        if !is_apart {
            return Ok(Annex::Shared(Vec::new()));
        }
        let (channel, far_end) = Channel::pair()?;
        let number = far_end.as_fd().as_raw_fd();
        let ((report, outcome), (order, orders)) = (mpsc::channel(), mpsc::channel::<Work>());
        thread::Builder::new().spawn(move || {
            let channel = match move_out(number) {
                Ok(channel) => report.send(Ok(())).map(|()| Channel::from(channel)),
                Err(error) => return drop(report.send(Err(error))),
            };
            let mut files = Vec::new();
            while let Ok(channel) = &channel
                && let Ok(Some((_, more))) = channel.receive()
            {
                files.extend(more);
            }
            if let Ok(work) = orders.recv() {
                work(files);
            }
        })?;
        // `far_end` stays open until the thread has its own.
        outcome.recv().map_err(io::Error::other)??;
        Ok(Annex::Apart(channel, order))
    }

    pub fn add(&mut self, file: OwnedFd) -> io::Result<()> {
        match self {
            Annex::Shared(files) => files.push(file),
            Annex::Apart(channel, _) => channel.send(Message::Keep, &[file.as_fd()])?,
        }
        Ok(())
    }

    /// Runs `work` on the thread, with the descriptors in order. It may use no others but the
    /// standard three, and must not pass any on.
    pub fn start(self, work: impl FnOnce(Vec<OwnedFd>) + Send + 'static) -> io::Result<()> {
        match self {
            Annex::Shared(files) => thread::Builder::new().spawn(|| work(files)).map(drop),
            Annex::Apart(channel, order) => {
                channel.hang_up();
                let sent = order.send(Box::new(work));
                sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
            }
        }
    }
}

/// Gives the calling thread a table of its own, with the standard three and a copy of `number`.
fn move_out(number: i32) -> io::Result<OwnedFd> {
    // Containers allow this call, unlike `unshare`.
    let close = |first: i32, last: u32| {
        // SAFETY: it closes only copies, in a table that no other thread has.
        unsafe {
            libc::syscall(
                libc::SYS_close_range,
                first,
                last,
                libc::CLOSE_RANGE_UNSHARE,
            )
        }
    };
    if close(number + 1, u32::MAX) != 0 {
        return Err(io::Error::other(
            "so many ranks need a higher `ulimit -Hn`, or Linux 5.9",
        ));
    }
    // It fails only if that range is empty.
    close(3, number as u32 - 1);
    // SAFETY: in this table it is open, and has no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}
