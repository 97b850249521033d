//! Frames over a channel. Control packets carry `stream`'s bytes, and bulk its long payloads.

use std::collections::HashMap;
use std::ops::Range;
use std::{io, slice};

use super::{Channel, Endpoint, MAX_PACKET, explain};
use crate::stream::{Inbox, InvalidFrame, LOOK_AHEAD, Outbox};
use crate::{
    Buf, BufMut, Coalesce, Frame, Frames, Header, Link, Loss, LossKind, Queued, Streams, memcheck,
};

/// The most packets that one poll takes.
const BATCH: usize = 32;
/// With this much undelivered from a peer, no more is read unless progress depends on it.
const BUFFERED: usize = 1 << 20;

struct Remote {
    endpoint: Endpoint,
    inbox: Inbox,
    /// Bytes that the network thread has received. They join the inbox only at the next poll, since
    /// appending may move a frame that the engine is reading.
    ahead: Vec<u8>,
    outbox: Outbox,
    /// The last call for bulk bytes brought none.
    no_bulk: bool,
    /// Why nothing more is sent. What the peer sent before is still to be taken.
    failure: Option<Loss>,
    /// All that the peer sent has been read, and the loss is reported.
    ended: bool,
}

pub(crate) struct ChannelFabric {
    /// As in the `fabrics` setting.
    pub name: &'static str,
    channel: Box<dyn Channel>,
    remotes: HashMap<Link, Remote>,
    /// The links that have bytes in their inbox or outbox.
    busy: Vec<Link>,
    failing: Vec<Link>,
    /// The channel as a whole has failed.
    failure: Option<Loss>,
    pub lost: Vec<(Link, Loss)>,
}

fn list(links: &mut Vec<Link>, link: Link) {
    if !links.contains(&link) {
        links.push(link);
    }
}

/// A channel's count of bytes, which may not exceed what it was given.
fn checked_len(most: usize, count: io::Result<usize>) -> io::Result<usize> {
    match count? {
        len if len > most => Err(io::Error::other(format!(
            "it counted {len} bytes of {most}"
        ))),
        len => Ok(len),
    }
}

impl ChannelFabric {
    pub fn new(name: &'static str, channel: Box<dyn Channel>) -> ChannelFabric {
        ChannelFabric {
            name,
            channel,
            remotes: HashMap::new(),
            busy: Vec::new(),
            failing: Vec::new(),
            failure: None,
            lost: Vec::new(),
        }
    }

    pub fn add(&mut self, link: Link, endpoint: Endpoint) {
        self.remotes.entry(link).or_insert_with(|| Remote {
            endpoint,
            inbox: Inbox::default(),
            ahead: Vec::new(),
            outbox: Outbox::default(),
            no_bulk: false,
            failure: None,
            ended: false,
        });
    }

    fn fail(&mut self, link: Link, cause: Loss) {
        if let Some(remote) = (self.remotes.get_mut(&link)).filter(|it| it.failure.is_none()) {
            remote.failure = Some(cause);
            self.failing.push(link);
        }
    }

    /// The loss of a peer that has exited, which cannot be told from one with other settings.
    fn exit_loss(&self) -> Loss {
        let setting = match self.name {
            "file" => "file.dir",
            _ => "channel.library or channel.options",
        };
        LossKind::Exited.because(format!(
            "{}, or has another {setting}",
            Loss::exited().cause
        ))
    }

    /// `what` completes a sentence whose subject is the fabric.
    fn loss(&self, what: &str, error: &io::Error) -> Loss {
        let (name, error) = (self.name, explain(self.name, error));
        LossKind::Fabric.because(format!("the {name} fabric {what}: {error}"))
    }

    fn fail_on_error(&mut self, link: Link, what: &str, error: io::Error) {
        match self.channel.is_alive(self.remotes[&link].endpoint) {
            true => self.fail(link, self.loss(what, &error)),
            false => self.fail(link, self.exit_loss()),
        }
    }

    /// The outbox of a link that accepts frames.
    fn outbox(&mut self, link: Link) -> Option<&mut Outbox> {
        let remote = (self.remotes.get_mut(&link)).filter(|it| it.failure.is_none())?;
        Some(&mut remote.outbox)
    }

    /// Returns whether anything left.
    fn send_queued(&mut self, link: Link) -> bool {
        let mut moved = false;
        while let Some(remote) = (self.remotes.get_mut(&link)).filter(|it| it.failure.is_none())
            && let Some(part) = { remote.outbox.parts().next() }
        {
            // SAFETY: the outbox owns the bytes, or `send_long`'s caller keeps them until sent.
            let bytes = unsafe { slice::from_raw_parts(part.bytes.start(), part.bytes.len()) };
            let sent = if part.long {
                let sent = memcheck::sending(|| self.channel.send_bulk(remote.endpoint, bytes));
                checked_len(bytes.len(), sent)
            } else {
                let packet = &bytes[..bytes.len().min(MAX_PACKET)];
                let sent = memcheck::sending(|| self.channel.send_control(remote.endpoint, packet));
                sent.map(|sent| if sent { packet.len() } else { 0 })
            };
            match sent {
                Ok(0) => {
                    list(&mut self.busy, link);
                    break;
                }
                Ok(len) => remote.outbox.advance(len),
                Err(error) => self.fail_on_error(link, "cannot send to it", error),
            }
            moved = true;
        }
        moved
    }

    /// Sends and receives what can be, and adds the links that may have frames to `ready`. Returns
    /// whether anything moved. `number` gives the link of an endpoint, and whether it is open.
    pub fn poll(
        &mut self,
        ready: &mut Vec<Link>,
        number: &mut dyn FnMut(Endpoint) -> (Link, bool),
    ) -> bool {
        let (mut moved, mut full) = (false, false);
        for link in std::mem::take(&mut self.busy) {
            moved |= self.send_queued(link);
            if let Some(remote) = self.remotes.get_mut(&link) {
                remote.inbox.extend(&std::mem::take(&mut remote.ahead));
                remote.no_bulk &= remote.ended;
                full |= remote.inbox.buffered() >= BUFFERED && remote.inbox.progress().1 == 0;
                if remote.inbox.buffered() != 0 || remote.inbox.progress().1 != 0 {
                    list(&mut self.busy, link);
                }
            }
        }
        for _ in 0..if full { 0 } else { BATCH } {
            let Some(from) = self.waiting() else {
                self.report_failures();
                break;
            };
            self.receive(from, number(from), false);
            moved = true;
        }
        ready.extend(&self.busy);
        moved
    }

    /// Takes the packets that wait, up to a limit for each peer, for [`Queued::look_ahead`].
    /// `number` is as for [`ChannelFabric::poll`].
    pub fn receive_ahead(&mut self, number: &mut dyn FnMut(Endpoint) -> (Link, bool)) {
        for _ in 0..BATCH {
            let Some((from, sender)) = self.waiting().map(|from| (from, number(from))) else {
                break;
            };
            if (self.remotes.get(&sender.0)).is_some_and(|it| it.ahead.len() >= LOOK_AHEAD) {
                break;
            }
            self.receive(from, sender, true);
        }
    }

    fn waiting(&mut self) -> Option<Endpoint> {
        if self.failure.is_none() {
            match self.channel.control_waiting() {
                Ok(from) => return from,
                Err(error) => self.failure = Some(self.loss("failed", &error)),
            }
        }
        for link in Vec::from_iter(self.remotes.keys().copied()) {
            self.fail(link, self.failure.clone()?);
        }
        None
    }

    fn receive(&mut self, from: Endpoint, (link, open): (Link, bool), ahead: bool) {
        self.add(link, from);
        let Some(remote) = self.remotes.get_mut(&link) else {
            return;
        };
        let mut packet;
        let space = if ahead {
            packet = [0; MAX_PACKET];
            &mut packet
        } else {
            &mut remote.inbox.space()[..MAX_PACKET]
        };
        match checked_len(MAX_PACKET, self.channel.receive_control(from, space)) {
            _ if !open => self.close(link),
            Ok(len) => {
                match ahead {
                    true => remote.ahead.extend(&space[..len]),
                    false => remote.inbox.filled(len),
                }
                list(&mut self.busy, link);
            }
            // The packet stays at the head, where it would hide every other peer's.
            Err(error) => self.failure = Some(self.loss("cannot receive", &error)),
        }
    }

    /// Called when no packet waits, so all that a dead peer sent has been taken.
    fn report_failures(&mut self) {
        for link in self.failing.drain(..) {
            if let Some(remote) = self.remotes.get_mut(&link) {
                (remote.ended, remote.no_bulk) = (true, false);
                self.lost
                    .extend(remote.failure.clone().map(|cause| (link, cause)));
            }
        }
    }

    pub fn is_alive(&mut self, endpoint: Endpoint) -> bool {
        self.channel.is_alive(endpoint)
    }

    pub fn check_liveness(&mut self) {
        for link in Vec::from_iter(self.remotes.keys().copied()) {
            if !self.channel.is_alive(self.remotes[&link].endpoint) {
                self.fail(link, self.exit_loss());
            }
        }
    }
}

impl Frames for ChannelFabric {
    fn space(&mut self, link: Link, wanted: usize) -> Option<usize> {
        self.outbox(link)?.space(wanted)
    }

    fn send(&mut self, link: Link, header: Header, payload: Buf, coalesce: Coalesce) -> bool {
        let fits = |it: &&mut Outbox| it.space(payload.len()) == Some(payload.len());
        let taken = (self.outbox(link).filter(fits)).map(|it| it.push(header, payload));
        if coalesce != Coalesce::UntilFlush {
            self.send_queued(link);
        }
        taken.is_some()
    }

    fn backlog(&mut self, link: Link) -> Range<u64> {
        (self.remotes.get(&link)).map_or(0..0, |it| it.outbox.backlog())
    }

    fn peek(&mut self, link: Link) -> Option<Frame> {
        let remote = self.remotes.get_mut(&link)?;
        match remote.inbox.frame() {
            Ok(frame) => frame.filter(|frame| !(frame.is_long() && remote.no_bulk)),
            Err(InvalidFrame) => {
                // Report it at once: the bytes behind it are never read, and would block all peers.
                if !std::mem::replace(&mut remote.ended, true) {
                    self.lost.push((link, InvalidFrame::loss()));
                }
                self.fail(link, InvalidFrame::loss());
                None
            }
        }
    }

    fn consume(&mut self, link: Link, frame: &Frame) {
        if let Some(remote) = self.remotes.get_mut(&link) {
            remote.inbox.consume(frame);
        }
    }

    fn close(&mut self, link: Link) {
        self.remotes.remove(&link);
    }
}

impl Queued for ChannelFabric {
    fn flush(&mut self, link: Link) {
        self.send_queued(link);
    }

    fn look_ahead(&mut self, link: Link, see: &mut dyn FnMut(Header)) {
        if let Some(remote) = self.remotes.get(&link) {
            remote.inbox.look_ahead(&remote.ahead, see);
        }
    }
}

impl Streams for ChannelFabric {
    fn send_long(&mut self, link: Link, header: Header, payload: Buf<'static>) -> bool {
        let outbox = self.outbox(link).filter(|it| it.may_borrow());
        let taken = outbox.map(|it| it.borrow(header, payload));
        self.send_queued(link);
        taken.is_some()
    }

    fn receive_long(&mut self, link: Link, into: BufMut) -> bool {
        let Some(remote) = self.remotes.get_mut(&link) else {
            return false;
        };
        let (received, missing) = remote.inbox.progress();
        let into = into.part(received, missing);
        // SAFETY: a `BufMut` is writable, and nothing else uses a pending receive's buffer.
        let space = unsafe { slice::from_raw_parts_mut(into.start(), into.len()) };
        let result = checked_len(missing, self.channel.receive_bulk(remote.endpoint, space));
        let len = *result.as_ref().unwrap_or(&0);
        remote.inbox.received(len);
        remote.no_bulk = len == 0;
        if let Err(error) = result {
            self.fail_on_error(link, "cannot receive from it", error);
        }
        len == missing
    }
}
