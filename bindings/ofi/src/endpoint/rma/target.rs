//! The target's side: checking and applying requests, replying, and telling the program of them.

use std::mem;
use std::ptr;

use ringway::{Label, Peer};
use ringway_datatypes::Span;

use super::wire::{self, Action, Request};
use crate::atomic::Operands;
use crate::completion::SUCCESSES;
use crate::endpoint::Endpoint;
use crate::regions::{Located, Refusal};
use crate::sys::*;

const REMOTE: [u64; 2] = [FI_REMOTE_READ, FI_REMOTE_WRITE];

/// An access that has been admitted.
pub struct Admitted {
    pub from: Peer,
    pub located: Located,
    action: Action,
    pub len: usize,
    data: Option<u64>,
}

/// Splits a request's input among an action's operands.
#[inline(always)]
fn operands_of(action: Action, input: Span, result: Span) -> Operands {
    let half = input.len() >> (action.inputs() / 2);
    Operands {
        target: Span::EMPTY,
        operand: input.part(0..half),
        compare: input.part(half..input.len()),
        result,
    }
}

impl Endpoint {
    #[inline(always)]
    fn serves(&self, action: Action) -> bool {
        self.caps & action.flags(REMOTE) == action.flags(REMOTE)
    }

    #[inline(always)]
    fn result_for(&self, action: Action, len: usize) -> Span {
        self.rma.staging(if action.has_output() { len } else { 0 })
    }

    /// Applies a compact request for a region of one buffer, and returns its output. After `None`,
    /// nothing has happened. This makes no call to the device.
    #[inline(always)]
    pub(super) fn try_apply(&self, label: Label, payload: Span) -> Option<Span> {
        let (action, range, input) = wire::decode_compact(label, payload)?;
        self.serves(action).then_some(())?;
        self.rma.regions.with(
            range.key,
            #[inline(always)]
            |region| {
                let target = region.span(&range, action.rights())?;
                let output = match action {
                    Action::Read => target,
                    Action::Write => {
                        target.copy_from(input);
                        Span::EMPTY
                    }
                    Action::Atomic(atomic) => {
                        let all = operands_of(action, input, self.result_for(action, range.len));
                        atomic.apply(Operands { target, ..all });
                        all.result
                    }
                };
                if action.inputs() != 0 {
                    region.count_write();
                }
                self.rma.count(action.flags(REMOTE), SUCCESSES);
                Some(output)
            },
        )
    }

    pub(super) fn on_request(&self, from: Peer, label: Label, payload: Span) {
        if let Some(output) = self.try_apply(label, payload) {
            return self.reply(from, Ok(output));
        }
        let Some(request) = Request::decode(label, payload) else {
            return self.reply(from, Err(Refusal::Malformed));
        };
        let admitted = self.admit(from, &request);
        if request.transfer != 0 {
            return self.serve_transfer(from, &request, admitted);
        }
        self.reply(from, admitted.map(|it| self.apply(&it, request.input)));
    }

    fn admit(&self, from: Peer, request: &Request) -> Result<Admitted, Refusal> {
        let &Request {
            action, len, data, ..
        } = request;
        if !self.serves(action) {
            return Err(Refusal::Capability);
        }
        let located = self.rma.regions.locate(&request.ranges, action.rights())?;
        if let Action::Atomic(atomic) = action
            && (located.parts.iter()).any(|it| it.iov_len % atomic.size() != 0)
        {
            return Err(Refusal::SplitElement);
        }
        Ok(Admitted {
            from,
            located,
            action,
            len,
            data,
        })
    }

    /// Applies a short access, and returns its output.
    fn apply(&self, admitted: &Admitted, input: Span) -> Span {
        let (action, mut at) = (admitted.action, 0);
        let all = operands_of(action, input, self.result_for(action, admitted.len));
        for part in &admitted.located.parts {
            // SAFETY: the part is in a region, whose memory the program keeps while that is open.
            let target = unsafe { Span::new(part.iov_base.cast(), part.iov_len) };
            let it = all.part(at, part.iov_len);
            match action {
                Action::Write => target.copy_from(it.operand),
                Action::Read => it.result.copy_from(target),
                Action::Atomic(atomic) => atomic.apply(Operands { target, ..it }),
            }
            at += part.iov_len;
        }
        self.announce(admitted);
        all.result
    }

    /// Tells the program of an access that is complete, as far as either end has asked for that.
    pub(super) fn announce(&self, admitted: &Admitted) {
        let flags = admitted.action.flags(REMOTE);
        if admitted.action.inputs() != 0 {
            (admitted.located.regions.iter()).for_each(|it| it.count_write());
        }
        self.rma.count(flags, SUCCESSES);
        if let Some(data) = admitted.data {
            let entry = fi_cq_tagged_entry {
                op_context: ptr::null_mut(),
                flags: flags | FI_REMOTE_CQ_DATA,
                len: admitted.len,
                buf: ptr::null_mut(),
                data,
                tag: 0,
            };
            (self.receives).push(entry, self.source_of(admitted.from), None);
        }
    }

    fn reply(&self, to: Peer, outcome: Result<Span, Refusal>) {
        if self.rma.owed.get().is_some_and(|(peer, _)| peer != to) {
            self.send_owed();
        }
        let earlier = self.rma.owed.take().map_or(0, |(_, count)| count);
        let (label, output) = (
            wire::reply_label(earlier, outcome.map(mem::drop)),
            outcome.unwrap_or(Span::EMPTY),
        );
        if self.try_send_active(to, label, output) {
        } else if outcome.is_ok() && output.len() == 0 && self.rma.is_serving.get() {
            self.rma.owed.set(Some((to, earlier + 1)));
            self.rma.is_busy.set(true);
        } else {
            self.queue_active(to, label, output);
        }
    }

    #[inline(always)]
    pub(super) fn send_owed(&self) {
        if let Some((to, count)) = self.rma.owed.get() {
            self.rma.owed.set(None);
            self.queue_active(to, wire::reply_label(count - 1, Ok(())), Span::EMPTY);
        }
    }
}
