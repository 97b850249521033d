//! What can go wrong.

use ringway_fabrics::FabricError;

use crate::{LossKind, Peer, SettingsError, Status};

/// Why a call failed. The message names the cause and, where there is one, the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The message was longer than the buffer, which now holds its start. The rest is gone.
    #[error(
        "a message of {} bytes from {} does not fit in {capacity}; probe first, or use a larger buffer",
        status.len, status.peer
    )]
    #[non_exhaustive]
    Truncated {
        /// The whole message.
        status: Status,
        /// The buffer's length.
        capacity: usize,
    },
    /// The request was cancelled before it matched.
    #[error("the request was cancelled")]
    Cancelled,
    /// Nothing more can pass to or from a peer. Other peers are not affected.
    #[error("{peer} is lost: {cause}")]
    #[non_exhaustive]
    PeerLost {
        /// Which one.
        peer: Peer,
        /// What kind of event lost it.
        kind: LossKind,
        /// How that is known, in words.
        cause: String,
    },
    /// An offset, a length or a key is beyond what a window, an active message, a loan or a region allows.
    #[error("{0}")]
    OutOfRange(String),
    /// The ranks of a team disagree on a collective, or one of them has left it unfinished.
    #[error("{0}")]
    Mismatch(String),
    /// A setting cannot be used.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The address or the window's key is damaged, or its device cannot be reached from this one.
    #[error("{0}")]
    Unreachable(String),
    /// The system would not give memory, a descriptor or the like.
    #[error("{0}")]
    System(String),
}

impl Error {
    /// Not a `From`, which would be a part of the API.
    pub(crate) fn of_fabric(error: FabricError) -> Error {
        match error {
            FabricError::Refused(cause) => Error::Unreachable(cause),
            FabricError::System { .. } => Error::System(error.to_string()),
        }
    }
}
