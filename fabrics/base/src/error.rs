//! Why a fabric could not open, and why a peer was lost.

use std::io;

use crate::shortage::remedy;

/// Why a fabric could not open, or would not take a peer.
#[derive(Debug, thiserror::Error)]
pub enum FabricError {
    /// The operating system refused something.
    #[error("cannot {action}: {cause}{}", remedy(cause))]
    System {
        /// What was tried.
        action: &'static str,
        /// What the system said.
        cause: io::Error,
    },
    /// The peer cannot be used. The text gives the cause and the remedy.
    #[error("{0}")]
    Refused(String),
}

impl FabricError {
    /// For `map_err`: the failure of an action, such as "make a timer".
    pub fn system<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> FabricError {
        move |cause| FabricError::System {
            action,
            cause: cause.into(),
        }
    }
}

/// The kind of event that lost a peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LossKind {
    /// The peer's process has ended, or has closed its device.
    Exited,
    /// The peer's host or adapter stopped answering. The peer may still be running.
    TimedOut,
    /// No connection to the peer could be made.
    Unreachable,
    /// The peer sent something that the protocol does not allow, or says that this end did.
    Protocol,
    /// One end lacked memory, descriptors or the like for the link.
    Resources,
    /// An adapter, a connection or a channel failed.
    Fabric,
    /// One end has removed the other.
    Removed,
}

impl LossKind {
    /// A loss of this kind. `cause` is a clause whose subject is the peer, with any remedy.
    #[doc(hidden)]
    pub fn because(self, cause: impl Into<String>) -> Loss {
        let cause = cause.into();
        Loss { kind: self, cause }
    }
}

/// Why a link has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Loss {
    /// The cause, for a program to act on.
    pub kind: LossKind,
    /// The cause and the remedy, for an error message.
    pub cause: String,
}

impl Loss {
    /// The loss of a peer that has exited.
    pub fn exited() -> Loss {
        LossKind::Exited.because("it has exited or closed its device")
    }

    /// The loss of a peer that this device has removed.
    pub fn removed() -> Loss {
        LossKind::Removed.because("this device has removed it; to reach it again, add its address")
    }

    /// The loss of a peer that has removed this device.
    pub fn removed_by_peer() -> Loss {
        LossKind::Removed
            .because("it has removed this device; to reach it again, remove it and add its address")
    }

    /// The same loss, seen at a network address.
    #[must_use]
    pub fn at(self, ip: std::net::IpAddr) -> Loss {
        self.kind.because(format!("at {ip}, {}", self.cause))
    }
}
