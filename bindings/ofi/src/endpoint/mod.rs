//! An endpoint's data path. `send`, `receive` and `untagged` turn calls into the device's requests,
//! `operation` tracks the requests, and `report` turns their ends into completions. `rma` has RMA and
//! atomics. `held` has the short receives that need no request.

mod held;
mod operation;
mod receive;
mod report;
mod rma;
mod send;
mod untagged;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use ringway::Device;
use ringway::raw::Claim;

use crate::addresses::Peers;
use crate::completion::{Completions, Counts};
use crate::object::{Outcome, require};
use crate::sys::*;
use operation::Operations;
pub use operation::{Call, TAG_BITS};
pub use receive::DEFAULT_RECEIVE_FLAGS;
pub use rma::{AFTER_ACCESSES, Access, Action, ORDERS_ON_REQUEST, RMA_EVENTS, RMA_IOV_LIMIT, Rma};
pub use send::{INJECT_SIZE, LONGEST_MESSAGE, SEND_FLAGS};
use untagged::Untagged;

/// The sending or the receiving half of an endpoint.
#[derive(Default)]
pub struct Half {
    pub queue: OnceCell<Arc<Completions>>,
    pub counter: OnceCell<Arc<Counts>>,
    /// The flags of calls that take none.
    pub defaults: Cell<u64>,
    /// `FI_COMPLETION`, unless completions are selective; and for sends, any [`rma::AFTER_ACCESSES`].
    pub implied: Cell<u64>,
    /// How many operations have succeeded, and their bytes.
    pub messages: Cell<u64>,
    pub bytes: Cell<u64>,
}

pub struct Endpoint {
    /// Its capabilities, once it is enabled.
    pub ready: Cell<u64>,
    pub caps: u64,
    pub sends: Half,
    pub receives: Half,
    pub peers: Peers,
    /// The device closes before the memory of its operations is freed.
    pub device: Device,
    held: held::Held,
    operations: RefCell<Operations>,
    pub untagged: RefCell<Untagged>,
    pub rma: Rma,
    /// The messages that peeks have claimed, by the peeks' contexts.
    claims: RefCell<HashMap<Context, Claim>>,
    /// The fabrics that have carried its sends, for the log. A lost peer has no fabric to ask for.
    fabrics: RefCell<Vec<&'static str>>,
}

impl Endpoint {
    pub fn new(device: Device, caps: u64, rma: Rma) -> Endpoint {
        Endpoint {
            ready: Cell::new(0),
            caps,
            sends: Half {
                implied: rma.flags_of_sends().into(),
                ..Half::default()
            },
            receives: Half::default(),
            peers: Peers::default(),
            device,
            held: held::Held::default(),
            operations: RefCell::default(),
            untagged: RefCell::default(),
            rma,
            claims: RefCell::default(),
            fabrics: RefCell::default(),
        }
    }

    #[inline(always)]
    fn require_ready(&self, direction: u64) -> Outcome {
        require(self.ready.get() & direction != 0, FI_EOPBADSTATE)
    }

    pub fn halves(&self, flags: u64) -> impl Iterator<Item = &Half> {
        let halves = [(FI_SEND, &self.sends), (FI_RECV, &self.receives)];
        (halves.into_iter()).filter_map(move |(flag, half)| (flags & flag != 0).then_some(half))
    }

    /// What the endpoint has carried, for the log.
    pub fn summary(&self) -> String {
        let [sent, received] = [&self.sends, &self.receives].map(|half| {
            let (messages, bytes) = (half.messages.get(), half.bytes.get());
            format!("{messages} messages of {bytes} bytes")
        });
        let fabrics = self.fabrics.borrow().join(", ");
        let [copies, atomics] = self.rma.succeeded.each_ref().map(Cell::get);
        format!(
            "an endpoint sent {sent} and received {received} over [{fabrics}], and made {copies} reads and writes and {atomics} atomics"
        )
    }
}
