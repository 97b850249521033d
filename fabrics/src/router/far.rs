//! The links that are not in shared memory: each from its start to its end, on whichever fabric.

use std::ops::Range;
use std::slice;
use std::time::{Duration, Instant};

use ringway_live::Page;
use ringway_tuning::Settings;
use rustix::event::epoll::EventFlags;

use super::routes::{Route, Routes};
use super::{Events, Source};
use crate::channel::Streams;
use crate::port::{Context, Outcome, Port};
use crate::shm::Shm;
use crate::tcp::Tcp;
use crate::verbs::Verbs;
use crate::{Address, FabricError, Frame, Header, Link, Stream, cpu};

/// Roughly 50 us. Asking for events takes a fraction of one.
const TEND_TICKS: u64 = 150_000;
/// A fabric that has been idle for this long leaves the spin loop.
const SWEEP_INTERVAL: Duration = Duration::from_millis(1);
/// How long a sleep lasts beside a channel, which has no descriptor to wake it.
const CHANNEL_NAP: Duration = Duration::from_millis(1);
/// How often peers are checked for life.
const LIFE_INTERVAL: Duration = Duration::from_millis(500);

/// The fields are dropped in order, so the adapter finishes its sends while peers see it alive.
pub(super) struct Far {
    routes: Routes,
    pub rdma: Option<Verbs>,
    pub channel: Option<Streams>,
    port: Option<Port>,
    tcp: Tcp,
    tcp_limits: Stream,
    pub events: Events,
    fetched: Vec<(Source, EventFlags)>,
    /// The links to read in this turn.
    pub ready: Vec<Link>,
    /// Links that have ended, and may have frames left.
    dying: Vec<(Link, String)>,
    /// Whether the adapter or the channel has been used in this sweep's time, and in the one before.
    stirred: [bool; 2],
    /// Whether the last turn passed on something that was held.
    flushed: bool,
    /// It is time to learn which peers are awaited.
    pub curious: bool,
    tended: u64,
    swept: Instant,
    lives_checked: Instant,
}

impl Far {
    pub fn new(settings: &Settings) -> Result<Far, FabricError> {
        Ok(Far {
            routes: Routes::default(),
            rdma: None,
            channel: None,
            port: None,
            tcp: Tcp::new(settings.tcp_timeout),
            tcp_limits: Stream::of_tcp(settings),
            events: Events::new().map_err(FabricError::system("make an epoll set"))?,
            fetched: Vec::new(),
            ready: Vec::new(),
            dying: Vec::new(),
            stirred: [false; 2],
            flushed: false,
            curious: false,
            tended: 0,
            swept: Instant::now(),
            lives_checked: Instant::now(),
        })
    }

    pub fn count_in(&mut self, page: &Page) {
        self.routes.page = Some(page.clone());
    }

    /// Opens the port, and writes into `own` how it is reached.
    pub fn listen(
        &mut self,
        own: &mut Address,
        settings: &Settings,
        loopback_only: bool,
    ) -> Result<(), FabricError> {
        for descriptor in self.rdma.iter().flat_map(|rdma| rdma.descriptors()) {
            (self.events.add(descriptor, Source::Adapter))
                .map_err(FabricError::system("watch the adapter"))?;
        }
        self.port = Some(Port::open(own, settings, loopback_only, &self.events)?);
        Ok(())
    }

    pub fn link(&mut self, shm: &mut Shm, address: &Address) -> Link {
        if let Some(channel) = &mut self.channel {
            let (link, open) = self.routes.endpoint(shm, address.endpoint());
            if open {
                channel.add(link, address.endpoint());
            }
            return link;
        }
        let link = self.routes.number(shm, address.id);
        if let Route::Unused(None) = self.routes.get(link) {
            self.routes
                .set(link, Route::Unused(Some(Box::new(*address))));
        }
        link
    }

    #[inline(always)]
    pub fn carries(&self, link: Link) -> bool {
        !matches!(self.routes.get(link), Route::Near)
    }

    pub fn fabric_of(&self, link: Link) -> Option<&'static str> {
        match self.routes.get(link) {
            Route::Near => Some("shm"),
            Route::Tcp => Some("tcp"),
            Route::Verbs => Some("verbs"),
            Route::Channel => self.channel.as_ref().map(|channel| channel.name),
            Route::Unused(_) | Route::Calling | Route::Closed(_) => None,
        }
    }

    /// The adapter, if it carries a link.
    #[inline]
    pub fn adapter(&mut self, link: Link) -> Option<&mut Verbs> {
        let carries = matches!(self.routes.get(link), Route::Verbs);
        self.rdma.as_mut().filter(|_| carries)
    }

    /// Brings the adapter into the spin loop.
    pub fn rouse_adapter(&mut self) {
        self.stirred[0] = true;
    }

    /// Whether it has to be polled in every turn.
    pub fn is_awake(&self) -> bool {
        !(self.tcp.hot().is_empty() && self.dying.is_empty() && self.stirred == [false; 2])
    }

    fn with_port(&mut self, shm: &mut Shm, work: impl FnOnce(&mut Port, &mut Context<'_>)) {
        let Some(port) = &mut self.port else { return };
        let mut admit = |id| {
            let link = self.routes.number(shm, id);
            matches!(self.routes.get(link), Route::Unused(_) | Route::Calling).then_some(link)
        };
        let mut context = Context {
            events: &self.events,
            rdma: self.rdma.as_mut(),
            admit: &mut admit,
        };
        work(port, &mut context);
        while let Some((link, outcome)) = self.port.as_mut().and_then(|it| it.outcomes.pop_front())
        {
            if let Err(cause) = self.start(link, outcome) {
                self.close(link);
                self.doom(link, cause);
            }
        }
    }

    fn start(&mut self, link: Link, outcome: Outcome) -> Result<(), String> {
        let (socket, peer, verbs) = match outcome {
            Outcome::Connected {
                socket,
                peer,
                verbs,
            } => (socket, peer, verbs),
            Outcome::Failed(cause) => return Err(cause),
        };
        (self.events.rename(&socket, Source::Connection(link)))
            .map_err(|error| format!("this process cannot watch its connection: {error}"))?;
        self.tcp.adopt(link, socket, peer);
        self.routes
            .set(link, if verbs { Route::Verbs } else { Route::Tcp });
        match &mut self.rdma {
            Some(rdma) if !verbs => rdma.close(link),
            _ => self.stirred[0] |= verbs,
        }
        Ok(())
    }

    /// Connects a link, if that is still to do.
    #[inline]
    pub fn connect(&mut self, shm: &mut Shm, link: Link) {
        if let Route::Unused(Some(address)) = self.routes.get(link) {
            let address = **address;
            self.routes.set(link, Route::Calling);
            self.with_port(shm, |port, context| port.call(link, address, context));
        }
    }

    fn on_channel<T: Default>(&mut self, work: impl FnOnce(&mut Streams) -> T) -> T {
        self.stirred[0] = true;
        self.channel.as_mut().map(work).unwrap_or_default()
    }

    /// Lists the channel's links that are worth reading, if there is a channel.
    fn poll_channel(&mut self, shm: &mut Shm, ready: &mut Vec<Link>) {
        if let Some(channel) = &mut self.channel {
            let moved = channel.poll(ready, &mut |from| self.routes.endpoint(shm, from));
            self.flushed |= moved;
            self.stirred[0] |= moved;
            self.stirred[1] |= !ready.is_empty();
        }
    }

    pub fn room(&mut self, link: Link, wanted: usize) -> Option<usize> {
        match (self.routes.get(link), &mut self.rdma) {
            (Route::Tcp, _) => self.tcp.room(link, wanted),
            (Route::Channel, _) => self.channel.as_mut()?.outbox(link)?.room(wanted),
            (Route::Verbs, Some(rdma)) => rdma.room(link, wanted),
            _ => None,
        }
    }

    /// # Safety
    /// `payload` is readable for `len` bytes.
    pub unsafe fn send(
        &mut self,
        link: Link,
        header: Header,
        payload: *const u8,
        len: usize,
        may_hold: bool,
    ) -> bool {
        // SAFETY: the caller's. An empty payload may be null, which a slice may not.
        let bytes = || unsafe { slice::from_raw_parts(if len == 0 { &0 } else { payload }, len) };
        match (self.routes.get(link), &mut self.rdma) {
            (Route::Tcp, _) => self.tcp.send(link, header, bytes(), may_hold),
            (Route::Channel, _) => self.on_channel(|it| it.send(link, header, bytes())),
            (Route::Verbs, Some(rdma)) => {
                self.stirred[0] = true;
                // SAFETY: the caller's.
                unsafe { rdma.send(link, header, payload, len, may_hold) }
            }
            _ => false,
        }
    }

    pub fn stream(&self, link: Link) -> Option<Stream> {
        match self.routes.get(link) {
            Route::Tcp => Some(self.tcp_limits),
            Route::Channel => Some(Stream::OF_CHANNEL),
            _ => None,
        }
    }

    pub fn lend(&mut self, link: Link, header: Header, payload: *const u8, len: usize) -> bool {
        match self.routes.get(link) {
            Route::Tcp => self.tcp.lend(link, header, payload, len),
            Route::Channel => self.on_channel(|it| it.lend(link, header, payload, len)),
            _ => false,
        }
    }

    /// # Safety
    /// As for [`crate::Fabric::land`].
    pub unsafe fn land(&mut self, link: Link, into: *mut u8) -> bool {
        match self.routes.get(link) {
            // SAFETY: the caller's.
            Route::Tcp => unsafe { self.tcp.land(link, into) },
            Route::Channel => {
                // SAFETY: the caller's.
                let missing = (self.channel.as_mut()).and_then(|it| unsafe { it.land(link, into) });
                self.stirred[0] |= missing.is_some();
                missing == Some(0)
            }
            _ => false,
        }
    }

    pub fn backlog(&mut self, link: Link) -> Range<u64> {
        match (self.routes.get(link), &self.rdma) {
            (Route::Tcp, _) => self.tcp.backlog(link),
            (Route::Channel, _) => self.channel.as_ref().map_or(0..0, |it| it.backlog(link)),
            (Route::Verbs, Some(rdma)) => rdma.backlog(link),
            (Route::Closed(backlog), _) => backlog.clone(),
            _ => 0..0,
        }
    }

    #[inline(never)]
    pub fn peek(&mut self, link: Link) -> Option<Frame> {
        match (self.routes.get(link), &mut self.rdma) {
            (Route::Tcp, _) => self.tcp.peek(link),
            (Route::Channel, _) => self.channel.as_mut()?.peek(link),
            (Route::Verbs, Some(rdma)) => rdma.peek(link),
            _ => None,
        }
    }

    #[inline(never)]
    pub fn consume(&mut self, link: Link, frame: &Frame) {
        match (self.routes.get(link), &mut self.rdma) {
            (Route::Tcp, _) => self.tcp.consume(link, frame),
            (Route::Channel, _) => self.on_channel(|it| it.consume(link, frame)),
            (Route::Verbs, Some(rdma)) => rdma.consume(link, frame),
            _ => {}
        }
    }

    /// Starts a turn: passes on what was held, and lists the links to read.
    pub fn poll(&mut self, shm: &mut Shm) {
        if !self.tend(shm) && self.tcp.needs_events() {
            self.take_events(shm);
        }
        self.flushed |= self.tcp.flush();
        self.ready.clear();
        if let Some(rdma) = &mut self.rdma
            && self.stirred != [false; 2]
        {
            self.stirred[0] |= rdma.poll(&mut self.ready) || !self.ready.is_empty();
        }
        if self.channel.is_some() {
            let mut ready = std::mem::take(&mut self.ready);
            self.poll_channel(shm, &mut ready);
            self.ready = ready;
        }
        self.ready.extend(self.tcp.hot());
    }

    fn take_events(&mut self, shm: &mut Shm) {
        let mut fetched = std::mem::take(&mut self.fetched);
        self.events.fetch(&mut fetched);
        for (source, flags) in fetched.drain(..) {
            match source {
                Source::Connection(link) => self.tcp.on_event(link, flags),
                Source::Listener => self.with_port(shm, Port::accept),
                Source::Attempt(number) => {
                    self.with_port(shm, |port, context| port.advance(number, context));
                }
                Source::Adapter => {
                    self.rdma.iter_mut().for_each(|rdma| rdma.woke());
                    self.stirred[0] = true;
                }
            }
        }
        self.fetched = fetched;
    }

    /// Does the housekeeping if it is due, and returns whether it was.
    #[inline]
    pub fn tend(&mut self, shm: &mut Shm) -> bool {
        let due = cpu::ticks().wrapping_sub(self.tended) >= TEND_TICKS;
        if due {
            self.tend_now(shm);
        }
        due
    }

    #[cold]
    pub fn tend_now(&mut self, shm: &mut Shm) {
        self.take_events(shm);
        let now = Instant::now();
        let check_lives = now - self.lives_checked >= LIFE_INTERVAL;
        if self.port.as_ref().is_some_and(|port| !port.is_idle()) {
            self.with_port(shm, |port, context| port.tend(check_lives, context));
        }
        if check_lives {
            (self.lives_checked, self.curious) = (now, true);
            self.tcp.check_lives();
            self.channel.iter_mut().for_each(Streams::check_lives);
        }
        if now - self.swept >= SWEEP_INTERVAL {
            self.swept = now;
            self.tcp.sweep();
            self.stirred = [false, self.stirred[0]];
        }
        if let Some(rdma) = &mut self.rdma {
            let mut ready = Vec::new();
            self.stirred[0] |= rdma.poll(&mut ready) || !ready.is_empty();
        }
        self.poll_channel(shm, &mut Vec::new());
        self.find_losses();
        self.tended = cpu::ticks();
    }

    fn find_losses(&mut self) {
        for nth in 0..self.tcp.hot().len() {
            // Nothing is read from the connection of a verbs link but its end.
            let link = self.tcp.hot()[nth];
            if matches!(self.routes.get(link), Route::Verbs) && self.tcp.peek(link).is_some() {
                self.doom(link, crate::stream::Garbled::CAUSE.into());
            }
        }
        let mut losses = Vec::from_iter(self.tcp.ended().map(|(link, why)| (link, why.into())));
        losses.extend(std::iter::from_fn(|| self.rdma.as_mut()?.lost()));
        losses.extend(self.channel.iter_mut().flat_map(|it| it.lost.drain(..)));
        if let Some(rdma) = self.rdma.as_mut().filter(|_| !losses.is_empty()) {
            // A lost peer's last packets may wait behind any number of other peers'.
            rdma.reap_all();
        }
        for (link, cause) in losses {
            self.doom(link, cause);
        }
    }

    fn doom(&mut self, link: Link, cause: String) {
        if self.dying.iter().all(|other| other.0 != link) {
            self.dying.push((link, cause));
        }
    }

    /// A link that has ended, and whose last frame has been consumed.
    #[inline]
    pub fn lost(&mut self) -> Option<(Link, String)> {
        let nth = (0..self.dying.len()).find(|&nth| self.peek(self.dying[nth].0).is_none())?;
        let (link, cause) = self.dying.swap_remove(nth);
        self.close(link);
        Some((link, cause))
    }

    pub fn close(&mut self, link: Link) {
        let backlog = self.backlog(link);
        self.routes.set(link, Route::Closed(backlog));
        self.rdma.iter_mut().for_each(|rdma| rdma.close(link));
        self.port.iter_mut().for_each(|port| port.forget(link));
        self.channel.iter_mut().for_each(|it| it.close(link));
        self.tcp.close(link);
    }

    pub fn doze(&mut self) {
        if let Some(rdma) = &mut self.rdma {
            rdma.doze();
            self.stirred[1] = true;
        }
    }

    /// How long a sleep may last, if there may be one.
    pub fn patience(&mut self) -> Option<Duration> {
        let busy =
            std::mem::take(&mut self.flushed) || !self.dying.is_empty() || self.tcp.has_work();
        // An event that was taken since the doze has used up the adapter's one notice.
        let busy = busy || self.rdma.as_ref().is_some_and(|rdma| !rdma.armed);
        let port = self.port.as_ref().and_then(Port::patience);
        let nap = self.channel.as_ref().map(|_| CHANNEL_NAP);
        (!busy).then_some(port.or(nap).unwrap_or(LIFE_INTERVAL))
    }
}

impl Drop for Far {
    /// Waits until peers' adapters have all that was sent, or those peers are gone.
    fn drop(&mut self) {
        let mut pause = Duration::from_micros(20);
        while self.rdma.as_mut().is_some_and(|rdma| !rdma.is_settled()) {
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(10));
            self.events.fetch(&mut self.fetched);
            for (source, flags) in self.fetched.drain(..) {
                if let Source::Connection(link) = source {
                    self.tcp.on_event(link, flags);
                }
            }
            self.tcp.check_lives();
            self.find_losses();
            while let Some((link, _)) = self.dying.pop() {
                self.close(link);
            }
        }
    }
}
