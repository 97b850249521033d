//! The small interface for a back end that only has to move bytes.

use std::io;

use crate::Link;

/// The easy way to write a back end, after MPICH's channel interface. No method may block.
///
/// Control packets and bulk bytes each arrive in the order in which they were sent on a link.
pub trait Channel {
    /// A link on which a control packet waits, if there is one.
    fn control_waiting(&mut self) -> io::Result<Option<Link>>;

    /// Takes the waiting packet, and returns its length.
    fn receive_control(&mut self, link: Link, packet: &mut [u8]) -> io::Result<usize>;

    /// Sends a whole packet, or returns `false` and sends nothing.
    fn send_control(&mut self, link: Link, packet: &[u8]) -> io::Result<bool>;

    /// Sends as many of the bytes as there is room for, and returns how many.
    fn send_bulk(&mut self, link: Link, bytes: &[u8]) -> io::Result<usize>;

    /// Takes as many bytes as have arrived and fit, and returns how many.
    fn receive_bulk(&mut self, link: Link, bytes: &mut [u8]) -> io::Result<usize>;
}
