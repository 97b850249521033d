//! The handlers of active messages, and running them between progress passes.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use ringway_fabrics::{Fabric, FastPath};

use crate::device::abort_on_panic;
use crate::protocol::{Batch, Body, Lone, Polled};
use crate::raw::{Raw, Responder};
use crate::{Device, Message, Status};

/// The most messages that one link gives its handlers in one poll, before the others get their share.
const BURST: usize = 64;

/// What a handler gets of an active message, beside its status.
#[derive(Debug)]
#[non_exhaustive]
pub enum Payload<'a> {
    /// The bytes of a message from [`Device::send_active`]. They are aligned to 16.
    Short(&'a [u8]),
    /// A message from [`Device::send_active_long`], whose bytes are still at its sender. Receive it,
    /// or drop it to discard them. The send succeeds either way.
    Long(Message<'a>),
}

type Function<'a> = RefCell<dyn FnMut(&Device, Status, Payload) + 'a>;
/// It is `Send`, unless it is a scope's.
type Handler = Rc<Function<'static>>;
pub(crate) type WeakHandler = Weak<Function<'static>>;

/// The handlers that ignore the same bits of a tag, sorted by the other bits.
struct Group {
    ignore: u64,
    by_tag: Vec<(u64, Handler)>,
}

#[derive(Default)]
struct Table {
    /// Those that ignore the fewest bits come first.
    groups: Vec<Group>,
    /// For the short messages that no other handler takes.
    fallback: Option<Handler>,
}

impl Table {
    #[inline(always)]
    fn find(&self, tag: u64, is_long: bool) -> Option<Handler> {
        let in_group = |group: &Group| {
            let found = (group.by_tag).binary_search_by_key(&(tag & !group.ignore), |it| it.0);
            Some(group.by_tag[found.ok()?].1.clone())
        };
        let fallback = || self.fallback.clone().filter(|_| !is_long);
        self.groups.iter().find_map(in_group).or_else(fallback)
    }

    /// Returns the handler that was there.
    fn insert(&mut self, tag: u64, ignore: u64, handler: Handler) -> Option<Handler> {
        let (tag, rank) = (tag & !ignore, |ignore: u64| (ignore.count_ones(), ignore));
        let found = (self.groups).binary_search_by_key(&rank(ignore), |it| rank(it.ignore));
        let nth = found.unwrap_or_else(|nth| {
            let by_tag = Vec::new();
            self.groups.insert(nth, Group { ignore, by_tag });
            nth
        });
        let by_tag = &mut self.groups[nth].by_tag;
        match by_tag.binary_search_by_key(&tag, |it| it.0) {
            Ok(nth) => return Some(std::mem::replace(&mut by_tag[nth].1, handler)),
            Err(nth) => by_tag.insert(nth, (tag, handler)),
        }
        None
    }

    fn remove(&mut self, handler: &WeakHandler) -> Option<Handler> {
        let is_it =
            |it: &mut (u64, Handler)| std::ptr::addr_eq(Rc::as_ptr(&it.1), handler.as_ptr());
        let removed =
            (self.groups.iter_mut()).find_map(|it| it.by_tag.extract_if(.., is_it).next());
        self.groups.retain(|it| !it.by_tag.is_empty());
        Some(removed?.1)
    }
}

#[derive(Default)]
pub(crate) struct Handlers {
    table: RefCell<Table>,
    /// The messages that are being handled. It is borrowed for as long as the handlers run.
    batch: RefCell<Batch>,
    /// A handler has been set while the handlers were running.
    has_changed: Cell<bool>,
    /// Whether the program has set any.
    pub are_set: Cell<bool>,
}

impl Raw<'_> {
    /// Sets the handler, as [`Device::on_active`] does, and a responder that is first offered each
    /// message that a local peer has sent in one frame. One peer's messages still take effect in
    /// order. Blocking receives watch for messages only under [`Raw::progress_at_every_poll`].
    ///
    /// # Safety
    /// The payload of each [`Response::Reply`](crate::raw::Response::Reply) is readable, and has at
    /// most 64 KiB. Whichever thread has the device may call or drop the responder, so no other
    /// thread uses a clone meanwhile.
    pub unsafe fn set_responder(
        self,
        responder: Rc<dyn Responder>,
        handler: fn(&Device, Status, &[u8]),
    ) {
        // SAFETY: the caller guarantees the replies' payloads.
        let previous = self.0.with(|core| unsafe { core.set_responder(responder) });
        // The previous responder is the caller's code, so it drops while the core is not borrowed.
        drop(previous);
        self.0.set_fallback(handler);
    }
}

impl Device {
    /// Sets the function that gets the short active messages that no handler from
    /// [`Device::on_active_tag`] takes, those of one peer in order. Messages that arrive before there
    /// is a handler for them, or while one runs, are kept, and no budget bounds them.
    ///
    /// It runs within calls that wait or make progress, and may make any call itself. Handlers never
    /// nest, so it must not wait for another active message to be handled here. If it panics, the
    /// process aborts, because the call that it interrupted may have posted a buffer.
    pub fn on_active(&self, handler: impl FnMut(&Device, Status, &[u8]) + Send + 'static) {
        self.start_serving();
        self.set_fallback(handler);
    }

    /// Sets the function that gets the active messages, short and long, whose tag equals `tag` outside
    /// the bits in `ignore`. It replaces one that was set with the same two. Of several that fit a
    /// message, the one that ignores the fewest bits gets it.
    ///
    /// It runs as a handler from [`Device::on_active`] does. One peer's messages are handled in
    /// order, whatever their handlers, but one that has no handler yet holds up no other.
    ///
    /// ```
    /// use ringway::{Payload, ThreadLevel};
    ///
    /// let device = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
    /// let (store, stored) = std::sync::mpsc::channel();
    /// device.on_active_tag(7, 0, move |_, status, payload| {
    ///     if let Payload::Long(message) = payload {
    ///         let mut bytes = vec![0; status.len];
    ///         store.send(message.receive(&mut bytes).map(|_| bytes)).unwrap();
    ///     }
    /// });
    /// device.send_active_long(device.add_peer(&device.address())?, 7.into(), &[1; 100_000])?;
    /// assert_eq!(stored.recv().unwrap()?, [1; 100_000]);
    /// # Ok::<(), ringway::Error>(())
    /// ```
    pub fn on_active_tag(
        &self,
        tag: u64,
        ignore: u64,
        handler: impl FnMut(&Device, Status, Payload) + Send + 'static,
    ) {
        self.start_serving();
        self.change_handlers(|table| table.insert(tag, ignore, Rc::new(RefCell::new(handler))));
    }

    fn start_serving(&self) {
        self.handlers.are_set.set(true);
        self.with(|core| core.start_serving());
    }

    /// # Safety
    /// The device stays on this thread, and what the handler borrows stays valid, until
    /// [`Device::remove_handler`].
    pub(crate) unsafe fn set_borrowing_handler<'a>(
        &self,
        tag: u64,
        ignore: u64,
        handler: impl FnMut(&Device, Status, Payload) + 'a,
    ) -> WeakHandler {
        let handler: Rc<Function<'a>> = Rc::new(RefCell::new(handler));
        // SAFETY: only the lifetime changes, which the caller guarantees.
        let handler = unsafe { std::mem::transmute::<Rc<Function<'a>>, Handler>(handler) };
        let weak = Rc::downgrade(&handler);
        self.with(|core| core.start_serving());
        // The handler that this replaces may panic as it drops, before the caller knows what to remove.
        abort_on_panic(|| self.change_handlers(|table| table.insert(tag, ignore, handler)));
        weak
    }

    pub(crate) fn remove_handler(&self, handler: &WeakHandler) {
        self.with(|core| core.stop_serving());
        self.change_handlers(|table| table.remove(handler));
    }

    fn set_fallback(&self, mut handler: impl FnMut(&Device, Status, &[u8]) + Send + 'static) {
        let short = move |device: &Device, status, payload: Payload| {
            if let Payload::Short(bytes) = payload {
                handler(device, status, bytes);
            }
        };
        self.change_handlers(|table| table.fallback.replace(Rc::new(RefCell::new(short))));
    }

    fn change_handlers(&self, change: impl FnOnce(&mut Table) -> Option<Handler>) {
        let previous = change(&mut self.handlers.table.borrow_mut());
        match self.handlers.batch.try_borrow().is_ok() {
            true => self.with(|core| core.offer_unhandled(None)),
            false => self.handlers.has_changed.set(true),
        }
        // The previous handler is the caller's code, so it drops while nothing is borrowed.
        drop(previous);
    }

    /// The fast path of a poll: gives local peers' shortest messages straight to their handlers.
    /// Returns whether that leaves nothing for a progress pass.
    #[inline(never)]
    pub(crate) fn handle_lone_messages(&self) -> bool {
        let Some(links) = self.with(|core| core.links_for_lone()) else {
            return false;
        };
        let mut buffer = Lone::EMPTY;
        for link in (0..links).map_while(|nth| self.with(|core| core.link_at(nth))) {
            for handled in 0..BURST {
                let polled = self.with(
                    #[inline(always)]
                    |core| core.take_lone(link, &mut buffer),
                );
                let (status, bytes) = match polled {
                    Polled::Message(status, bytes) => (status, bytes),
                    Polled::Nothing if handled != 0 => break,
                    Polled::Nothing => {
                        self.with(|core| core.fabric.local().idle(link));
                        break;
                    }
                    Polled::Other => return false,
                };
                abort_on_panic(
                    #[inline(always)]
                    || self.handle(&(status, Body::InBatch(0)), Some(bytes)),
                );
                if !self.with(|core| core.end_lone()) {
                    return false;
                }
            }
        }
        true
    }

    /// Runs the handlers until no message waits. They must not be running already.
    #[inline(always)]
    pub(crate) fn run_handlers(&self) {
        let batch = &mut *self.handlers.batch.borrow_mut();
        abort_on_panic(|| {
            while self.with(|core| core.next_batch(batch)) {
                let mut nth = 0;
                while let Some(message) = batch.messages.get(nth) {
                    self.handle(message, batch.payload(message));
                    nth += 1;
                    if self.handlers.has_changed.take() {
                        self.with(|core| core.offer_unhandled(Some((batch, nth))));
                    }
                }
            }
        });
    }

    #[inline(always)]
    fn handle(&self, &(status, ref body): &(Status, Body), bytes: Option<&[u8]>) {
        let payload = || match *body {
            Body::Long(message) => Payload::Long(Message::of(self, message)),
            _ => Payload::Short(bytes.unwrap_or_default()),
        };
        let handler = (self.handlers.table.borrow()).find(status.tag, bytes.is_none());
        match handler {
            _ if self.with(|core| core.is_removed(status.peer)) => drop(payload()),
            Some(handler) => handler.borrow_mut()(self, status, payload()),
            None => {
                let kept = match *body {
                    Body::Long(message) => Body::Long(message),
                    _ => Body::Owned(bytes.unwrap_or_default().to_vec()),
                };
                self.with(|core| core.keep_unhandled(status, kept));
            }
        }
    }
}
