//! What a program may give in place of a peer, and the forms in which it gives it.
//!
//! | Form | Is |
//! |---|---|
//! | 64 bytes | An address, from `fi_getname`; or the next form, padded with NULs |
//! | `ringway://NODE:SERVICE` | A name, which `service` looks up at its first use |
//! | `ringway://address/BASE64` | An address, from `fi_getname` under `FI_ADDR_STR` |
//! | `ringway://BASE64` | An address that is sealed with the user's `key`, from `fi_av_straddr` |

mod key;
mod service;

use std::ffi::{CStr, CString, c_char};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV6};
use std::{mem, ptr, slice};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ringway::Address;

use crate::log;
use crate::object::{Outcome, require};
use crate::sys::*;
use key::Key;
pub use service::{Lookup, Service};

const SCHEME: &str = "ringway://";
const SCHEMES: [&str; 4] = [
    SCHEME,
    "fi_sockaddr://",
    "fi_sockaddr_in://",
    "fi_sockaddr_in6://",
];
const UNSEALED: &str = "address/";

#[derive(Clone)]
pub enum Name {
    Address(Address),
    Service(SocketAddr),
}

/// The layout of the addresses that a program passes and gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Bytes,
    Text,
}

/// # Safety
/// The pointer is null or a C string that outlasts the result.
pub unsafe fn text_at<'a>(text: *const c_char) -> Outcome<Option<&'a str>> {
    // SAFETY: the caller guarantees the string.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str());
    text.transpose().map_err(|_| FI_EINVAL)
}

/// Asks the system's resolver. IPv4 comes first, so that both ends choose alike.
fn resolve(node: Option<&str>, service: Option<&str>, flags: u64) -> Option<SocketAddr> {
    let [node, service] = [node, service].map(|it| it.map(CString::new).transpose());
    let (node, service) = (node.ok()?, service.ok()?);
    // The resolver would take a port modulo 65536.
    let number = (service.as_ref()).and_then(|it| it.to_str().ok()?.trim().parse::<i128>().ok());
    number.map(u16::try_from).transpose().ok()?;
    let pointer = |it: &Option<CString>| it.as_ref().map_or(ptr::null(), |it| it.as_ptr());
    let flag = |theirs, ours| if flags & theirs != 0 { ours } else { 0 };
    // SAFETY: the strings and the hints outlast the call. Each entry of the list that it returns has
    // an address of its family, and is read before the list is freed.
    unsafe {
        let hints = libc::addrinfo {
            ai_flags: flag(FI_SOURCE, libc::AI_PASSIVE)
                | flag(FI_NUMERICHOST, libc::AI_NUMERICHOST),
            ai_socktype: libc::SOCK_STREAM,
            ..mem::zeroed()
        };
        let mut list = ptr::null_mut();
        if libc::getaddrinfo(pointer(&node), pointer(&service), &hints, &mut list) != 0 {
            return None;
        }
        let entries = std::iter::successors(list.as_ref(), |it| it.ai_next.as_ref());
        let found = entries.filter_map(|entry| match entry.ai_family {
            libc::AF_INET => {
                let it = *entry.ai_addr.cast::<libc::sockaddr_in>();
                let ip = Ipv4Addr::from(it.sin_addr.s_addr.to_ne_bytes());
                Some(SocketAddr::new(IpAddr::V4(ip), u16::from_be(it.sin_port)))
            }
            libc::AF_INET6 => {
                let it = *entry.ai_addr.cast::<libc::sockaddr_in6>();
                let (ip, port) = (it.sin6_addr.s6_addr.into(), u16::from_be(it.sin6_port));
                Some(SocketAddrV6::new(ip, port, 0, it.sin6_scope_id).into())
            }
            _ => None,
        });
        let best = found.min_by_key(SocketAddr::is_ipv6);
        libc::freeaddrinfo(list);
        best
    }
}

impl Name {
    /// A node may be any of the text forms, and then has no service beside it.
    pub fn of(node: Option<&str>, service: Option<&str>, flags: u64) -> Outcome<Name> {
        let rest = node.and_then(|node| SCHEMES.iter().find_map(|it| node.trim().strip_prefix(it)));
        let (node, service) = match rest {
            None => (node, service),
            Some(_) if service.is_some() => return Err(FI_EINVAL),
            Some(rest) => match (rest.strip_prefix(UNSEALED), rest.rsplit_once(':')) {
                (Some(text), _) => {
                    return Name::of_address(&BASE64.decode(text).unwrap_or_default());
                }
                (_, None) => return Key::load()?.open(rest.as_bytes(), 0).map(Name::Address),
                (_, Some((node, service))) => (Some(node.trim_matches(['[', ']'])), Some(service)),
            },
        };
        let [node, service] = [node, service].map(|it| it.filter(|it| !it.is_empty()));
        resolve(node, service, flags)
            .map(Name::Service)
            .ok_or_else(|| {
                log::write(
                    FI_LOG_INFO,
                    format_args!("cannot resolve the node {node:?} and the service {service:?}"),
                );
                FI_ENODATA
            })
    }

    fn of_address(bytes: &[u8]) -> Outcome<Name> {
        Address::from_bytes(bytes)
            .map(Name::Address)
            .map_err(log::failure)
    }

    /// # Safety
    /// `start` is a C string, or 64 readable bytes, as the format says.
    pub unsafe fn read(start: *const u8, format: Format) -> Outcome<Name> {
        require(!start.is_null(), FI_EINVAL)?;
        // SAFETY: the caller guarantees what each format needs.
        let text = unsafe {
            match format {
                Format::Text => CStr::from_ptr(start.cast()),
                Format::Bytes => match slice::from_raw_parts(start, FI_NAME_MAX) {
                    bytes if !bytes.starts_with(SCHEME.as_bytes()) => {
                        return Name::of_address(bytes);
                    }
                    bytes => CStr::from_bytes_until_nul(bytes).map_err(|_| FI_EINVAL)?,
                },
            }
        };
        let text = text.to_str().map_err(|_| FI_EINVAL)?;
        require(
            SCHEMES.iter().any(|it| text.trim().starts_with(it)),
            FI_EINVAL,
        )?;
        Name::of(Some(text), None, 0)
    }

    /// Whether text starts here, and not a pointer to it. No pointer has these bytes.
    pub fn is_text(start: [u8; 8]) -> bool {
        SCHEMES.iter().any(|it| it.as_bytes().starts_with(&start))
    }

    /// What [`Name::read`] takes, with the NUL of a text.
    pub fn to_bytes(&self, format: Format) -> Vec<u8> {
        let mut bytes = match (self, format) {
            (Name::Address(address), Format::Bytes) => return address.as_bytes().to_vec(),
            (Name::Address(it), _) => {
                format!("{SCHEME}{UNSEALED}{}\0", BASE64.encode(it.as_bytes()))
            }
            (Name::Service(at), _) => format!("{SCHEME}{at}\0"),
        }
        .into_bytes();
        if format == Format::Bytes {
            bytes.resize(FI_NAME_MAX, 0);
        }
        bytes
    }

    /// A text that is safe in a log, and that names the peer to whoever has the user's key.
    pub fn printable(&self) -> String {
        match self {
            Name::Service(at) => format!("{SCHEME}{at}"),
            Name::Address(address) => match Key::load() {
                Ok(mut key) => format!("{SCHEME}{}", key.seal(address, 0)),
                Err(_) => format!("{SCHEME}{address}"),
            },
        }
    }
}
