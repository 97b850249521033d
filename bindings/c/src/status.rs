//! Statuses.

use ringway::{Error, Status};

use crate::device::{RINGWAY_ANY_PEER, ringway_peer};
use crate::error::{Code, Outcome};

/// A message that was received, found or sent.
#[derive(Default)]
#[repr(C)]
pub struct ringway_status {
    /// The other end.
    pub peer: ringway_peer,
    /// Travels with the message, and takes no part in matching.
    pub data: u32,
    /// The tag, which receives match on.
    pub tag: u64,
    /// The length of the whole payload, in bytes.
    pub len: usize,
    /// Zeros. Later releases add fields here.
    pub reserved: [u64; 3],
}

impl From<Status> for ringway_status {
    #[inline(always)]
    fn from(status: Status) -> ringway_status {
        ringway_status {
            peer: status.peer.number(),
            data: status.data,
            tag: status.tag,
            len: status.len,
            reserved: [0; _],
        }
    }
}

/// Writes a result's status, and turns its error into a code.
///
/// # Safety
/// `into` is null or writable.
#[inline(always)]
pub(crate) unsafe fn write_status(
    result: Result<Status, Error>,
    into: *mut ringway_status,
) -> Outcome {
    // SAFETY: the caller guarantees that `into` is null or writable.
    unsafe {
        let status = result.map_err(|error| write_error(error, into))?;
        if !into.is_null() {
            into.write(status.into());
        }
    }
    Ok(())
}

/// # Safety
/// `into` is null or writable.
#[cold]
#[inline(never)]
unsafe fn write_error(error: Error, into: *mut ringway_status) -> Code {
    let bare = |peer| ringway_status {
        peer,
        ..Default::default()
    };
    let status = match error {
        Error::Truncated { status, .. } => status.into(),
        Error::PeerLost { peer, .. } => bare(peer.number()),
        _ => bare(RINGWAY_ANY_PEER),
    };
    if !into.is_null() {
        // SAFETY: the caller guarantees that `into` is writable, since it is not null.
        unsafe { into.write(status) };
    }
    error.into()
}
