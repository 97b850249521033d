//! The network fabrics of a device, and each network link from connection to loss. The caller and
//! the network thread use all of this under one lock.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ringway_tuning::Settings;
use rustix::event::epoll::EventFlags;
use rustix::event::{EventfdFlags, eventfd};

use super::busy_poll::BusyPoll;
use super::hang_up::Leaving;
use super::pool::{Pool, State};
use super::routes::{Class, Route, Routes};
use super::thread::Timer;
use super::unsent::Unsent;
use crate::address::DeviceId;
use crate::channel::{ChannelFabric, Endpoint};
use crate::events::{Events, Source};
use crate::port::Port;
use crate::process::open_above_stdio;
use crate::tcp::Tcp;
use crate::{
    Address, Buf, BufMut, Coalesce, FabricError, Frame, Frames, Header, Link, Loss, Queued, Streams,
};
use ringway_verbs::Verbs;

/// A fabric that has been idle for this long leaves the spin loop.
const SWEEP_INTERVAL: Duration = Duration::from_millis(1);
/// How long a sleep lasts beside a link that has no descriptor to end it, as a channel's.
const UNWATCHED_SLEEP: Duration = Duration::from_millis(1);
/// The interval between liveness checks.
const LIVENESS_INTERVAL: Duration = Duration::from_millis(500);

/// The fields are dropped in order, so the adapter finishes its sends while peers see it alive.
pub(super) struct Transports {
    pub routes: Routes,
    pub rdma: Option<Verbs>,
    pub channel: Option<ChannelFabric>,
    pub port: Option<Port>,
    pub tcp: Tcp,
    pub pool: Pool,
    pub unsent: Unsent,
    pub busy_poll: BusyPoll,
    /// The epoll sets of the caller and of the network thread.
    pub events: Arc<Events>,
    pub port_events: Arc<Events>,
    pub timer: Timer,
    /// See [`Source::Thread`].
    waker: OwnedFd,
    /// The caller has been promised space for its next frame, so the thread must change no link.
    pub has_promised: bool,
    /// The thread is to end.
    pub is_closing: bool,
    fetched: Vec<(Source, EventFlags)>,
    /// The links to read in this progress pass.
    pub ready: Vec<Link>,
    /// Links that have ended, and may have frames left.
    dying: Vec<(Link, Loss)>,
    /// Links on which this end has hung up, and that are still open.
    pub leaving: Vec<Leaving>,
    /// Whether the channel has been used in this sweep's time, and in the one before.
    recently_used: [bool; 2],
    /// From then on the adapter is polled in every pass, since an empty poll is only a cached load.
    pub has_verbs_link: bool,
    /// Whether the last pass sent something that was coalesced.
    pub flushed: bool,
    pub is_liveness_check_due: bool,
    swept: Instant,
    last_liveness_check: Instant,
}

// SAFETY: the fabrics point only to what they own and to requests' buffers, none tied to a thread.
unsafe impl Send for Transports {}

/// Calls a method of the fabric that carries a link, with no virtual call; or else gives `$none`.
macro_rules! by_route {
    ($all:ident.$method:ident($link:ident $(, $argument:expr)*), $none:expr) => {
        match ($all.routes.get($link), &mut $all.rdma, &mut $all.channel) {
            (Route::Tcp, ..) => $all.tcp.$method($link $(, $argument)*),
            (Route::Verbs | Route::Suspended, Some(rdma), _) => rdma.$method($link $(, $argument)*),
            (Route::Channel, _, Some(channel)) => channel.$method($link $(, $argument)*),
            _ => $none,
        }
    };
}

impl Transports {
    pub fn new(settings: &Settings) -> Result<Transports, FabricError> {
        let set = || Events::new().map_err(FabricError::system("make an epoll set"));
        let events = set()?;
        let waker = open_above_stdio(|| eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK))
            .and_then(|waker| events.add(&waker, Source::Thread).map(|()| waker));
        Ok(Transports {
            routes: Routes::default(),
            rdma: None,
            channel: None,
            port: None,
            tcp: Tcp::new(settings.tcp_timeout),
            pool: Pool::new(
                settings.network_connections.into(),
                settings.tcp_timeout,
                Instant::now(),
            ),
            unsent: Unsent::default(),
            busy_poll: BusyPoll::default(),
            events: Arc::new(events),
            port_events: Arc::new(set()?),
            timer: Timer::new().map_err(FabricError::system("make a timer"))?,
            waker: waker.map_err(FabricError::system("make an eventfd"))?,
            has_promised: false,
            is_closing: false,
            fetched: Vec::new(),
            ready: Vec::new(),
            dying: Vec::new(),
            leaving: Vec::new(),
            recently_used: [false; 2],
            has_verbs_link: false,
            flushed: false,
            is_liveness_check_due: false,
            swept: Instant::now(),
            last_liveness_check: Instant::now(),
        })
    }

    /// The inner link to a device. On a channel, a device's id is its endpoint.
    pub fn link(&mut self, id: DeviceId, address: Option<Address>) -> Link {
        let link = self.routes.number(id);
        if let Some(channel) = &mut self.channel {
            let endpoint = Endpoint(bytemuck::cast(id));
            if self.routes.endpoint(endpoint).1 {
                channel.add(link, endpoint);
            }
        } else if address.is_some() {
            self.pool.entry(link).address = address.map(Box::new);
        }
        link
    }

    /// The name of the fabric that carries a link.
    pub fn name(&self, link: Link) -> Option<&'static str> {
        match self.routes.get(link) {
            Route::Tcp => Some("tcp"),
            Route::Verbs | Route::Suspended => Some("verbs"),
            Route::Channel => self.channel.as_ref().map(|channel| channel.name),
            Route::Unused | Route::Connecting { .. } | Route::Closed(_) => None,
        }
    }

    /// The adapter, if it carries a link or may yet.
    pub fn adapter_for(&mut self, link: Link) -> Option<&mut Verbs> {
        let is_verbs = self.routes.class_of(link) == Some(Class::Verbs);
        self.rdma.as_mut().filter(|_| is_verbs)
    }

    /// Precedes a use of a link. TCP keeps track of its own hot connections.
    #[inline(always)]
    fn mark_used(&mut self, link: Link) {
        self.recently_used[0] |= matches!(self.routes.get(link), Route::Channel);
    }

    /// Whether the fabrics have to be polled in every progress pass.
    #[inline]
    pub fn is_awake(&self) -> bool {
        self.has_verbs_link
            || !(self.tcp.hot().is_empty() && self.dying.is_empty())
            || self.recently_used != [false; 2]
    }

    /// Network thread: ends the caller's sleep, or prevents the sleep that it is about to start.
    pub fn wake_caller(&mut self) {
        self.flushed = true;
        // The write fails only when the count is at its limit, which takes 2^64 writes.
        let _ = rustix::io::write(&self.waker, &1_u64.to_ne_bytes());
    }

    /// Lists the channel's links that are worth reading, if there is a channel.
    fn poll_channel(&mut self, ready: &mut Vec<Link>) {
        if let Some(channel) = &mut self.channel {
            let moved = channel.poll(ready, &mut |from| self.routes.endpoint(from));
            self.flushed |= moved;
            self.recently_used[0] |= moved;
            self.recently_used[1] |= !ready.is_empty();
        }
    }

    /// Starts a progress pass: sends what was coalesced, and lists the links to read.
    pub fn poll(&mut self, is_housekeeping_due: bool) {
        self.has_promised = false;
        if is_housekeeping_due {
            self.housekeeping();
        } else if self.tcp.needs_events(&self.busy_poll.links) {
            self.take_events();
        }
        self.presume_events();
        self.flushed |= self.tcp.flush_all();
        self.ready.clear();
        if let Some(rdma) = &mut self.rdma
            && self.has_verbs_link
        {
            rdma.poll(&mut self.ready);
        }
        if self.channel.is_some() {
            let mut ready = std::mem::take(&mut self.ready);
            self.poll_channel(&mut ready);
            self.ready = ready;
        }
        self.ready.extend(self.tcp.hot());
        for leaving in &self.leaving {
            self.ready.retain(|&other| other != leaving.link);
        }
        if self.prune_unsent() {
            self.timer.renew();
        }
    }

    fn take_events(&mut self) {
        self.events.fetch(&mut self.fetched);
        for (source, flags) in self.fetched.drain(..) {
            match source {
                Source::Connection(link) => self.tcp.on_event(link, flags),
                Source::Adapter => self.rdma.iter_mut().for_each(|rdma| rdma.on_readable()),
                _ => {}
            }
        }
    }

    #[cold]
    pub fn housekeeping(&mut self) {
        let now = Instant::now();
        self.pool.now = now;
        self.advance_connections_early();
        self.take_events();
        let is_thread_idle = !self.prune_unsent()
            && self.are_connections_settled()
            && self.pool.next_review.is_none();
        if is_thread_idle {
            self.timer.postpone_if_imminent(now, self.busy_poll.limit());
        }
        if now - self.last_liveness_check >= LIVENESS_INTERVAL {
            (self.last_liveness_check, self.is_liveness_check_due) = (now, true);
            self.tcp.check_liveness();
            self.note_usage();
            self.channel.iter_mut().for_each(|it| it.check_liveness());
        }
        if now - self.swept >= SWEEP_INTERVAL {
            self.swept = now;
            self.tcp.sweep();
            self.review_busy_poll(is_thread_idle);
            self.recently_used = [false, self.recently_used[0]];
        }
        if let Some(rdma) = &mut self.rdma {
            rdma.poll(&mut Vec::new());
        }
        self.poll_channel(&mut Vec::new());
        self.find_losses();
        self.advance_hang_ups();
    }

    fn find_losses(&mut self) {
        for nth in 0..self.tcp.hot().len() {
            // Nothing is read from the connection of a verbs link but its end.
            let link = self.tcp.hot()[nth];
            if matches!(self.routes.get(link), Route::Verbs) && self.tcp.peek(link).is_some() {
                self.mark_dying(link, crate::stream::InvalidFrame::loss());
            }
        }
        let mut losses = Vec::from_iter(self.tcp.ended());
        losses.extend(std::iter::from_fn(|| self.rdma.as_mut()?.lost()));
        losses.extend(self.channel.iter_mut().flat_map(|it| it.lost.drain(..)));
        if let Some(rdma) = self.rdma.as_mut().filter(|_| !losses.is_empty()) {
            // A lost peer's last packets may wait behind any number of other peers'.
            rdma.reap_all();
        }
        for (link, cause) in losses {
            self.mark_dying(link, cause);
        }
    }

    pub fn is_dying(&self, link: Link) -> bool {
        self.dying.iter().any(|other| other.0 == link)
    }

    pub fn mark_dying(&mut self, link: Link, cause: Loss) {
        if !self.is_dying(link) {
            self.dying.push((link, cause));
        }
    }

    #[inline]
    pub fn has_losses(&self) -> bool {
        !self.dying.is_empty()
    }

    /// A link that has ended, and whose last frame has been consumed.
    #[inline]
    pub fn lost(&mut self) -> Option<(Link, Loss)> {
        let nth = (0..self.dying.len()).find(|&nth| self.peek(self.dying[nth].0).is_none())?;
        let (link, cause) = self.dying.swap_remove(nth);
        self.close(link);
        Some((link, cause))
    }

    /// Frees the inner number of a link that has ended. Any other link is watched.
    pub fn forget(&mut self, link: Link) -> bool {
        if !matches!(self.routes.get(link), Route::Closed(_)) {
            self.watch(link);
            return false;
        }
        // A channel has no connections, so what a living peer still sends would start a new link.
        let endpoint = Endpoint(bytemuck::cast(self.routes.id_of(link)));
        if (self.channel.as_mut()).is_some_and(|it| it.is_alive(endpoint)) {
            return false;
        }
        self.dying.retain(|other| other.0 != link);
        self.ready.retain(|&other| other != link);
        self.deferred(link).forwarded = 0;
        self.pool.forget(link);
        self.routes.forget(link);
        true
    }

    pub fn arm(&mut self) {
        self.rdma.iter_mut().for_each(Verbs::arm);
    }

    /// How long a sleep may last, if there may be one.
    pub fn longest_sleep(&mut self) -> Option<Duration> {
        self.busy_poll.has_sleeper = true;
        self.stop_busy_poll();
        let busy =
            std::mem::take(&mut self.flushed) || !self.dying.is_empty() || self.tcp.has_work();
        let adapter = (self.rdma.as_ref()).map_or(Some(Duration::MAX), Verbs::longest_sleep)?;
        let is_unwatched =
            self.channel.is_some() || !(self.busy_poll.links.is_empty() && self.leaving.is_empty());
        let limit = is_unwatched.then_some(UNWATCHED_SLEEP);
        (!busy).then_some(limit.unwrap_or(LIVENESS_INTERVAL).min(adapter))
    }
}

impl Frames for Transports {
    #[inline]
    fn space(&mut self, link: Link, wanted: usize) -> Option<usize> {
        let space = by_route!(self.space(link, wanted), None);
        self.has_promised = space.is_some();
        if space.is_none() {
            self.want(link);
        }
        space
    }

    #[inline]
    fn send(&mut self, link: Link, header: Header, payload: Buf, coalesce: Coalesce) -> bool {
        self.mark_used(link);
        self.has_promised = false;
        let taken = by_route!(self.send(link, header, payload, coalesce), false);
        if !taken {
            self.want(link);
        } else if coalesce != Coalesce::UntilFlush {
            self.on_sent(link);
        }
        taken
    }

    #[inline]
    fn backlog(&mut self, link: Link) -> Range<u64> {
        match self.routes.get(link) {
            Route::Closed(backlog) => backlog.clone(),
            _ => by_route!(self.backlog(link), 0..0),
        }
    }

    #[inline]
    fn peek(&mut self, link: Link) -> Option<Frame> {
        by_route!(self.peek(link), None)
    }

    #[inline]
    fn consume(&mut self, link: Link, frame: &Frame) {
        self.mark_used(link);
        by_route!(self.consume(link, frame), ());
    }

    fn close(&mut self, link: Link) {
        let backlog = self.backlog(link);
        self.routes.set(link, Route::Closed(backlog));
        self.rdma.iter_mut().for_each(|rdma| rdma.close(link));
        self.port.iter_mut().for_each(|port| port.forget(link));
        self.channel.iter_mut().for_each(|it| it.close(link));
        self.tcp.close(link);
        self.pool.set(link, State::Ended);
        self.unsent.close(link);
        self.leaving.retain(|other| other.link != link);
    }
}

impl Queued for Transports {
    fn flush(&mut self, link: Link) {
        self.mark_used(link);
        by_route!(self.flush(link), ());
    }

    fn look_ahead(&mut self, link: Link, see: &mut dyn FnMut(Header)) {
        if let Some(channel) = &mut self.channel {
            channel.receive_ahead(&mut |from| self.routes.endpoint(from));
        }
        by_route!(self.look_ahead(link, see), ());
    }
}

impl Streams for Transports {
    fn send_long(&mut self, link: Link, header: Header, payload: Buf<'static>) -> bool {
        self.mark_used(link);
        let taken = match (self.routes.get(link), &mut self.channel) {
            (Route::Tcp, _) => self.tcp.send_long(link, header, payload),
            (Route::Channel, Some(channel)) => channel.send_long(link, header, payload),
            _ => false,
        };
        if !taken {
            self.want(link);
        }
        taken
    }

    fn receive_long(&mut self, link: Link, into: BufMut) -> bool {
        self.mark_used(link);
        match (self.routes.get(link), &mut self.channel) {
            (Route::Tcp, _) => self.tcp.receive_long(link, into),
            (Route::Channel, Some(channel)) => channel.receive_long(link, into),
            _ => false,
        }
    }
}

impl Drop for Transports {
    /// Waits until peers' adapters have all that was sent, or those peers are gone.
    fn drop(&mut self) {
        let mut pause = Duration::from_micros(20);
        while self.rdma.as_mut().is_some_and(|rdma| !rdma.is_drained()) {
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(10));
            self.take_events();
            self.tcp.check_liveness();
            self.find_losses();
            while let Some((link, _)) = self.dying.pop() {
                self.close(link);
            }
        }
    }
}
