//! A peer's fabric, learning of lost peers, and removing a peer.

use std::ffi::{CString, c_char, c_int};
use std::sync::{Mutex, PoisonError};

use crate::device::{enter, peer_at, ringway_device, ringway_peer};
use crate::error::{AGAIN, non_null};

/// The bits of a peer that can index a table of your own. They are dense from 0, and no two peers have
/// the same at one time. The other bits are 0 until the device first removes a peer.
pub const RINGWAY_PEER_INDEX: ringway_peer = 0x00ff_ffff;

/// A fabric's name as a C string that is never freed.
fn interned(name: &str) -> *const c_char {
    static NAMES: Mutex<Vec<CString>> = Mutex::new(Vec::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let known = names.iter().position(|it| it.as_bytes() == name.as_bytes());
    let nth = known.unwrap_or_else(|| {
        names.push(CString::new(name).unwrap_or_default());
        names.len() - 1
    });
    names[nth].as_ptr()
}

/// Gives the name of the fabric that carries a peer's messages, as in the `fabrics` setting. The
/// string is static. Over a network it returns `RINGWAY_AGAIN` until the two have connected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_fabric_of(
    device: *mut ringway_device,
    peer: ringway_peer,
    name: *mut *const c_char,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `name` is null or
    // writable.
    unsafe {
        enter(device, |device| {
            let (peer, into) = (peer_at(device, peer)?, non_null(name, "name")?);
            device.check_peer(peer)?;
            into.write(interned(device.fabric_of(peer).ok_or(AGAIN)?));
            Ok(())
        })
    }
}

/// Gives each peer that is lost and not yet removed, once; or returns `RINGWAY_AGAIN`. It may be one
/// that ended before its first message arrived. The call makes no progress.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_next_lost(
    device: *mut ringway_device,
    peer: *mut ringway_peer,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `peer` is null or
    // writable.
    unsafe {
        enter(device, |device| {
            let into = non_null(peer, "peer")?;
            into.write(device.next_lost().ok_or(AGAIN)?.number());
            Ok(())
        })
    }
}

/// Removes a peer, lost or not, and frees what the device kept for it. It does not wait.
///
/// Completed sends still arrive, and the peer then sees this device as lost. Its messages that were
/// not yet received are dropped. Its pending requests, and any later ones, end with
/// `RINGWAY_ERR_PEER_LOST`: its number is never given again. A request whose bytes are moving may end
/// later: once a local peer has made a call or exited, and over a network within 2 s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_remove_peer(
    device: *mut ringway_device,
    peer: ringway_peer,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        enter(device, |device| {
            device.remove_peer(peer_at(device, peer)?);
            Ok(())
        })
    }
}
