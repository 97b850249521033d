//! The file channel as Ringway uses it: as a guest in a process that may fork, or have a limit on the
//! size of files. `file.rs` is also the manual's example, and so uses the public API alone.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use super::file::FileChannel;
use super::{Channel, Endpoint};
use crate::guest::Private;
use crate::shortage::check_file_size;

pub(crate) struct BuiltIn {
    channel: FileChannel,
    /// A forked child would otherwise share the lock, and hide this process's end.
    _alive: Private<OwnedFd>,
}

impl BuiltIn {
    pub fn open(own: Endpoint, folder: &Path) -> io::Result<BuiltIn> {
        let mut channel = FileChannel::open(own, folder)?;
        let alive = channel.alive.take().expect("it has just been opened");
        Ok(BuiltIn {
            channel,
            _alive: Private::new(alive.into()),
        })
    }
}

impl Channel for BuiltIn {
    fn control_waiting(&mut self) -> io::Result<Option<Endpoint>> {
        self.channel.control_waiting()
    }

    fn receive_control(&mut self, from: Endpoint, packet: &mut [u8]) -> io::Result<usize> {
        self.channel.receive_control(from, packet)
    }

    fn send_control(&mut self, to: Endpoint, packet: &[u8]) -> io::Result<bool> {
        check_file_size(packet.len())?;
        self.channel.send_control(to, packet)
    }

    fn send_bulk(&mut self, to: Endpoint, bytes: &[u8]) -> io::Result<usize> {
        check_file_size(bytes.len())?;
        self.channel.send_bulk(to, bytes)
    }

    fn receive_bulk(&mut self, from: Endpoint, bytes: &mut [u8]) -> io::Result<usize> {
        self.channel.receive_bulk(from, bytes)
    }

    fn is_alive(&mut self, peer: Endpoint) -> bool {
        self.channel.is_alive(peer)
    }
}
