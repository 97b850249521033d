//! Tagged messages.

use std::ffi::{c_int, c_void};

use ringway::{Device, Error, Filter, Label, Status};

use crate::device::{RINGWAY_ANY_PEER, enter, peer_at, ringway_device, ringway_peer, unknown};
use crate::error::{AGAIN, Code, Outcome, bytes, given};
use crate::request::{number_of, ringway_request};

/// A message that `ringway_claim` has set aside.
pub type ringway_message = u32;

/// A message that was received, found or sent.
#[derive(Default)]
#[repr(C)]
pub struct ringway_status {
    /// The other end.
    pub peer: ringway_peer,
    /// Travels with the message, and is not matched on.
    pub data: u32,
    /// What receives match on.
    pub tag: u64,
    /// The length of the whole payload, in bytes.
    pub len: usize,
    /// Zeros, where later releases add fields.
    pub reserved: [u64; 3],
}

impl From<Status> for ringway_status {
    #[inline(always)]
    fn from(
        Status {
            peer,
            tag,
            data,
            len,
            ..
        }: Status,
    ) -> ringway_status {
        let (peer, reserved) = (peer.index() as ringway_peer, [0; _]);
        ringway_status {
            peer,
            data,
            tag,
            len,
            reserved,
        }
    }
}

/// Gives a result to the caller.
///
/// # Safety
/// `into` is null or writable.
#[inline(always)]
pub(crate) unsafe fn tell(result: Result<Status, Error>, into: *mut ringway_status) -> Outcome {
    // SAFETY: the caller's.
    unsafe {
        let status = result.map_err(|error| tell_error(error, into))?;
        if !into.is_null() {
            into.write(status.into());
        }
    }
    Ok(())
}

#[cold]
#[inline(never)]
unsafe fn tell_error(error: Error, into: *mut ringway_status) -> Code {
    let bare = |peer| ringway_status {
        peer,
        ..Default::default()
    };
    let status = match error {
        Error::Truncated { status, .. } => status.into(),
        Error::PeerLost { peer, .. } => bare(peer.index() as ringway_peer),
        _ => bare(RINGWAY_ANY_PEER),
    };
    if !into.is_null() {
        // SAFETY: the caller's.
        unsafe { into.write(status) };
    }
    error.into()
}

#[inline(always)]
fn filter(device: &Device, from: ringway_peer, tag: u64, ignore: u64) -> Outcome<Filter> {
    let from = (from != RINGWAY_ANY_PEER).then(|| peer_at(device, from));
    Ok(Filter {
        from: from.transpose()?,
        tag,
        ignore,
    })
}

/// Sends a message, and returns once the buffer is free and the message needs no further call here
/// in order to arrive. A long one may wait for its receive. Messages to one peer that could match
/// the same receive never overtake each other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_send(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    buffer: *const c_void,
    len: usize,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| {
                let (to, start) = (peer_at(device, to)?, bytes(buffer, len)?.as_ptr().cast());
                Ok(device.raw().send(to, Label { tag, data }, start, len)?)
            },
        )
    }
}

/// Waits for the oldest message from a peer, or `RINGWAY_ANY_PEER`, whose tag is `tag` but for the
/// bits in `ignore`, and copies it to the start of the buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_receive(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    buffer: *mut c_void,
    capacity: usize,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| {
                let (filter, buffer) =
                    (filter(device, from, tag, ignore)?, bytes(buffer, capacity)?);
                tell(
                    device
                        .raw()
                        .receive(filter, buffer.as_ptr().cast(), capacity),
                    status,
                )
            },
        )
    }
}

/// # Safety
/// As for [`ringway_start_send`].
#[inline(always)]
unsafe fn start_send<const SYNC: bool>(
    device: *mut ringway_device,
    to: ringway_peer,
    label: Label,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| {
                let (to, start) = (peer_at(device, to)?, bytes(buffer, len)?.as_ptr().cast());
                given(request, "request")?.write(number_of(match SYNC {
                    true => Some(device.raw().post_send_sync(to, label, start, len)),
                    false => device.raw().post_send(to, label, start, len),
                }));
                Ok(())
            },
        )
    }
}

/// Starts a send. The request is `RINGWAY_DONE` if the message has left already, as a short one does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_send(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the caller's.
    unsafe { start_send::<false>(device, to, Label { tag, data }, buffer, len, request) }
}

/// Starts a send that ends only once a receive has matched it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_send_sync(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the caller's.
    unsafe { start_send::<true>(device, to, Label { tag, data }, buffer, len, request) }
}

/// Starts a receive, as `ringway_receive` makes one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_receive(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    buffer: *mut c_void,
    capacity: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| {
                let (filter, buffer) =
                    (filter(device, from, tag, ignore)?, bytes(buffer, capacity)?);
                let request = given(request, "request")?;
                request.write(
                    device
                        .raw()
                        .post_receive(filter, buffer.as_ptr().cast(), capacity)
                        .index(),
                );
                Ok(())
            },
        )
    }
}

/// Makes progress, and describes the message that a receive would take; or returns `RINGWAY_AGAIN`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_probe(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        enter(device, |device| {
            let found = device.try_probe(filter(device, from, tag, ignore)?);
            tell(found.transpose().ok_or(AGAIN)?, status)
        })
    }
}

/// Like `ringway_probe`, and sets the message aside so that no other receive or probe finds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_claim(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    status: *mut ringway_status,
    message: *mut ringway_message,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        enter(device, |device| {
            let into = given(message, "message")?;
            let found = device.try_claim(filter(device, from, tag, ignore)?);
            let found = found.transpose().ok_or(AGAIN)?.map(|message| {
                let status = message.status();
                into.write(message.into_raw().index());
                status
            });
            tell(found, status)
        })
    }
}

/// Starts to receive a message that was set aside, which uses up its number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_receive_claimed(
    device: *mut ringway_device,
    message: ringway_message,
    buffer: *mut c_void,
    capacity: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        enter(device, |device| {
            let (raw, start) = (device.raw(), bytes(buffer, capacity)?.as_ptr().cast());
            let claim = raw
                .claim(message)
                .ok_or_else(|| unknown("claimed message", message))?;
            given(request, "request")?.write(raw.receive_claimed(claim, start, capacity).index());
            Ok(())
        })
    }
}
