//! The active messages of RMA and atomics. The low 3 bits of a label's data are the [`Kind`].
//!
//! | Kind | The rest of the label | Payload |
//! |---|---|---|
//! | Write | an address of 48 bits, a key's top bit and its low 44 | the bytes |
//! | Compact | the same | a [`Prefix`], and the input |
//! | General | | a [`General`], its ranges, and the input unless the access is long |
//! | Reply | a refusal or 0; how many accesses before this one succeeded with no reply | the output |
//! | Hello | | |
//!
//! So an access to one word has at most 16 bytes of payload, and crosses in one cache line.

use bytemuck::{Pod, Zeroable};
use ringway::Label;
use ringway_datatypes::Span;

use crate::atomic::{Atomic, Family, LONGEST_ATOMIC};
use crate::endpoint::operation::UNTAGGED;
use crate::regions::Refusal;
use crate::sys::*;

/// The most ranges that one access names.
pub const RMA_IOV_LIMIT: usize = 4;
/// The most bytes that a read or a write moves in active messages. A longer one is a *transfer*.
pub const LONGEST_SHORT: usize = 32 << 10;
/// The longest payload of any of these messages.
pub const LONGEST_PAYLOAD: usize =
    size_of::<General>() + RMA_IOV_LIMIT * size_of::<fi_rma_iov>() + LONGEST_SHORT;
const _: () = assert!(2 * LONGEST_ATOMIC <= LONGEST_SHORT);

const KIND_BITS: u32 = 3;
const ADDRESS_BITS: u32 = 48;
const KEY_BITS: u32 = 96 - KIND_BITS - ADDRESS_BITS;

pub struct Kind;

impl Kind {
    pub const WRITE: u32 = 0;
    pub const COMPACT: u32 = 1;
    pub const GENERAL: u32 = 2;
    pub const REPLY: u32 = 3;
    /// Only opens the link.
    pub const HELLO: u32 = 4;

    #[inline(always)]
    pub fn of(label: Label) -> u32 {
        label.data % (1 << KIND_BITS)
    }

    pub fn label(kind: u32) -> Label {
        Label { tag: 0, data: kind }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Write,
    Read,
    Atomic(Atomic),
}

impl Action {
    /// How many bytes go to the target for each that it has.
    #[inline(always)]
    pub fn inputs(self) -> usize {
        match self {
            Action::Read => 0,
            Action::Atomic(it) if it.is_read() => 0,
            Action::Atomic(it) if it.family == Family::Compare => 2,
            _ => 1,
        }
    }

    #[inline(always)]
    pub fn has_output(self) -> bool {
        match self {
            Action::Atomic(it) => it.family != Family::Base,
            _ => self == Action::Read,
        }
    }

    /// What it needs of a region.
    #[inline(always)]
    pub fn rights(self) -> u64 {
        let if_so = |condition, right| if condition { right } else { 0 };
        if_so(self.inputs() != 0, FI_REMOTE_WRITE) | if_so(self.has_output(), FI_REMOTE_READ)
    }

    /// `FI_RMA` or `FI_ATOMIC`, with the flag of a read or a write: the capabilities that an end
    /// needs, and the flags of its completion.
    #[inline(always)]
    pub fn flags(self, [read, write]: [u64; 2]) -> u64 {
        let direction = if self.has_output() { read } else { write };
        match self {
            Action::Atomic(_) => FI_ATOMIC | direction,
            _ => FI_RMA | direction,
        }
    }

    #[inline(always)]
    pub fn encode(self) -> u32 {
        u32::from_le_bytes(match self {
            Action::Write => [0; 4],
            Action::Read => [1, 0, 0, 0],
            Action::Atomic(it) => [2, it.family as u8, it.datatype, it.op],
        })
    }

    #[inline(always)]
    fn decode(code: u32) -> Option<Action> {
        match code.to_le_bytes() {
            [0, ..] => Some(Action::Write),
            [1, ..] => Some(Action::Read),
            [2, family, datatype, op] => {
                let families = [Family::Base, Family::Fetch, Family::Compare];
                let family = *families.get(usize::from(family))?;
                Atomic::new(family, datatype.into(), op.into()).map(Action::Atomic)
            }
            _ => None,
        }
    }

    /// Whether an access of `len` bytes can go in active messages, and has this input.
    #[inline(always)]
    fn suits(self, len: usize, input: Span) -> bool {
        let fits = match self {
            Action::Atomic(it) => len <= LONGEST_ATOMIC && len & (it.size() - 1) == 0,
            _ => len <= LONGEST_SHORT,
        };
        fits && input.len() == self.inputs() * len
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Prefix {
    pub action: u32,
    pub len: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct General {
    pub action: u32,
    pub ranges: u16,
    pub has_data: u16,
    /// Remote CQ data.
    pub data: u64,
    /// The origin's number for a transfer, or 0.
    pub transfer: u64,
}

/// The tags of a transfer's two messages: to the target, and from it. No receive of the program's
/// matches them.
pub fn tags_of(transfer: u64) -> [u64; 2] {
    const TRANSFER: u64 = 1 << 61;
    [0, 1].map(|way| UNTAGGED | TRANSFER | ((transfer << 1 | way) % TRANSFER))
}

/// The label of a Write or a Compact, if the range's address and key fit.
#[inline(always)]
pub fn compact_label(kind: u32, range: &fi_rma_iov) -> Option<Label> {
    // MPICH sets the top bit of a window's key.
    let key = range.key.rotate_left(1);
    (range.addr >> ADDRESS_BITS | key >> KEY_BITS == 0).then_some(Label {
        tag: range.addr | key << ADDRESS_BITS,
        data: ((key >> (64 - ADDRESS_BITS)) as u32) << KIND_BITS | kind,
    })
}

#[inline(always)]
pub fn reply_label(earlier: u64, outcome: Result<(), Refusal>) -> Label {
    Label {
        tag: earlier,
        data: outcome.err().map_or(0, |it| it as u32) << KIND_BITS | Kind::REPLY,
    }
}

#[inline(always)]
pub fn decode_reply(label: Label) -> (u64, Result<(), Refusal>) {
    (label.tag, Refusal::decode(label.data >> KIND_BITS))
}

/// Reads a value once from the front of a payload, which the sender may still be able to write.
#[inline(always)]
fn take<T: Pod>(payload: &mut Span) -> Option<T> {
    let rest = payload.len().checked_sub(size_of::<T>())?;
    // SAFETY: the span has the bytes, and any bytes are a `T`.
    let value = unsafe { payload.start().cast::<T>().read_unaligned() };
    *payload = payload.part(payload.len() - rest..payload.len());
    Some(value)
}

/// A Write's or a Compact's action, range and input.
#[inline(always)]
pub fn decode_compact(label: Label, mut payload: Span) -> Option<(Action, fi_rma_iov, Span)> {
    let (action, len) = match Kind::of(label) {
        Kind::WRITE => (Action::Write, payload.len()),
        Kind::COMPACT => {
            let prefix: Prefix = take(&mut payload)?;
            (Action::decode(prefix.action)?, prefix.len as usize)
        }
        _ => return None,
    };
    let key = label.tag >> ADDRESS_BITS | u64::from(label.data >> KIND_BITS) << (64 - ADDRESS_BITS);
    let range = fi_rma_iov {
        addr: label.tag % (1 << ADDRESS_BITS),
        len,
        key: key.rotate_right(1),
    };
    (action.suits(len, payload)).then_some((action, range, payload))
}

/// A request of any kind.
pub struct Request {
    pub action: Action,
    pub ranges: Vec<fi_rma_iov>,
    /// The sum of the ranges' lengths.
    pub len: usize,
    pub data: Option<u64>,
    pub transfer: u64,
    pub input: Span,
}

impl Request {
    pub fn decode(label: Label, mut payload: Span) -> Option<Request> {
        if Kind::of(label) != Kind::GENERAL {
            let (action, range, input) = decode_compact(label, payload)?;
            return Some(Request {
                action,
                ranges: vec![range],
                len: range.len,
                data: None,
                transfer: 0,
                input,
            });
        }
        let general: General = take(&mut payload)?;
        let range = |_| {
            let [addr, len, key]: [u64; 3] = take(&mut payload)?;
            let len = len as usize;
            Some(fi_rma_iov { addr, len, key })
        };
        let ranges = (0..general.ranges).map(range).collect::<Option<Vec<_>>>()?;
        let len = (ranges.iter()).try_fold(0_usize, |sum, it| sum.checked_add(it.len))?;
        let action = Action::decode(general.action)?;
        let is_valid = match general.transfer {
            0 => action.suits(len, payload),
            _ => matches!(action, Action::Read | Action::Write) && isize::try_from(len).is_ok(),
        };
        (is_valid && ranges.len() <= RMA_IOV_LIMIT).then_some(Request {
            action,
            ranges,
            len,
            data: (general.has_data != 0).then_some(general.data),
            transfer: general.transfer,
            input: payload,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(bytes: &[u8]) -> Span {
        // SAFETY: the tests only read the span, while they have the bytes.
        unsafe { Span::reading(bytes) }
    }

    #[test]
    fn a_compact_label_holds_every_address_and_key_that_it_takes() {
        for (addr, key) in (0..64).flat_map(|a| (0..64).map(move |k| (1 << a | 1, 1 << k | 2))) {
            let label = compact_label(Kind::WRITE, &fi_rma_iov { addr, len: 0, key });
            assert_eq!(label.is_some(), addr < 1 << 48 && key << 1 < 1 << 45);
            if let Some(label) = label {
                let (_, range, _) = decode_compact(label, Span::EMPTY).unwrap();
                assert_eq!((range.addr, range.key), (addr, key));
            }
        }
    }

    #[test]
    fn random_bytes_decode_to_nothing_or_to_a_consistent_request() {
        let (mut state, mut accepted) = (1_u64, 0);
        let mut next = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            (state >> 40) as u32
        };
        for _ in 0..200_000 {
            // Mostly zeros and small numbers, which get past the first checks.
            let len = next() % 12 * 8;
            let byte = |it: u32| [0, 0, 0, 0, 0, 1, 2, it >> 3][it as usize % 8] as u8;
            let bytes = Vec::from_iter((0..len).map(|_| byte(next())));
            if let Some(it) = Request::decode(Kind::label(next()), span(&bytes)) {
                assert_eq!(it.len, it.ranges.iter().map(|it| it.len).sum());
                assert!(it.transfer != 0 || it.input.len() == it.action.inputs() * it.len);
                accepted += 1;
            }
        }
        assert!(accepted > 1000);
    }
}
