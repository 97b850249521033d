//! One device over several fabrics. Each link is carried by the best that both its ends have.
//!
//! The peer table numbers all links. A short message tries shared memory first, whose fast path
//! fails on any link that it does not carry, so the route is looked up only after that.

mod busy_poll;
mod connect;
pub(crate) mod deferred;
mod fallback;
mod fast;
mod hang_up;
mod lock;
mod network;
mod open;
mod pool;
mod reclaim;
mod routes;
#[cfg(test)]
mod tests;
mod thread;
mod transports;
mod unsent;

use std::ops::Range;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use ringway_shm::Shm;

use crate::address::DeviceId;
use crate::wait_set::{WaitSet, WeakWaitSet, await_readable};
use crate::{
    Address, Buf, Coalesce, Fabric, FabricError, Frame, Frames, Header, Limits, Link, Loss, Peers,
    Progress,
};
use network::Network;
pub use open::limits_of;
use routes::Class;
use transports::Transports;

/// Every fabric of a device.
pub struct Router {
    shm: Shm,
    network: Option<Box<Network>>,
    peers: Peers,
    /// By [`Class`].
    classes: [Limits; 4],
    address: Address,
    process: u32,
    /// The wait sets that were made before there was a network to watch.
    local_wait_sets: Vec<WeakWaitSet>,
}

impl Drop for Router {
    fn drop(&mut self) {
        // A forked child has no network thread to end. It must not close its parent's links, or
        // remove its files.
        if std::process::id() != self.process {
            std::mem::forget(self.network.take());
        }
    }
}

// SAFETY: the router points only to what it owns and to requests' buffers, and holds every handle
// on its peer table. None of that is tied to a thread.
unsafe impl Send for Router {}

/// Calls a method of the fabric that carries a link, with no virtual call.
macro_rules! by_route {
    ($router:ident.$method:ident($link:ident $(, $argument:expr)*)) => {
        by_route!($router.$method($link $(, $argument)*), $method)
    };
    ($router:ident.$method:ident($link:ident $(, $argument:expr)*), $remote:ident) => {
        match &mut $router.network {
            Some(network) if network.carries($link) => network.$remote($link $(, $argument)*),
            _ => $router.shm.$method($link $(, $argument)*),
        }
    };
}

impl Router {
    /// How other devices reach this one.
    pub fn address(&self) -> Address {
        self.address
    }

    /// The name of the fabric that carries a link, once that is settled and while it lasts.
    pub fn fabric_of(&mut self, link: Link) -> Option<&'static str> {
        match &mut self.network {
            Some(network) if network.carries(link) => network.on(link, |it, link| it.name(link)),
            _ => Some("shm"),
        }
    }

    /// The id of a link's peer. It is no secret.
    pub fn id_of(&self, link: Link) -> DeviceId {
        self.peers.id(link)
    }

    /// What [`Router::id_of`] may give at a peer for this device. A channel has its own names.
    pub fn own_ids(&self) -> [DeviceId; 2] {
        [self.address.id, bytemuck::cast(self.address.endpoint().0)]
    }

    /// What to wait on between [`Router::fall_asleep`] and [`Router::wake_up`].
    pub fn wait_set(&mut self) -> Result<WaitSet, FabricError> {
        let network = self.network.as_ref().map(|it| it.descriptor());
        let set = WaitSet::new([self.shm.descriptor()].into_iter().chain(network))
            .map_err(FabricError::system("make an epoll set"))?;
        if self.network.is_none() {
            self.local_wait_sets.push(set.downgrade());
        }
        Ok(set)
    }

    /// Whether the device has an RDMA port open.
    pub fn has_adapter(&self) -> bool {
        self.address.fabrics & crate::address::VERBS != 0
    }

    /// The first half of [`Progress::sleep`]: how long the wait may last, if there may be one.
    pub fn fall_asleep(&mut self) -> Option<Duration> {
        let network = match &mut self.network {
            Some(network) => network.with(Transports::longest_sleep)?,
            None => Duration::MAX,
        };
        Some(self.shm.fall_asleep()?.min(network))
    }

    /// Whether the device is armed for sleep, and no local peer has begun to wake it.
    pub fn is_asleep(&self) -> bool {
        self.shm.is_asleep()
    }

    /// The second half of [`Progress::sleep`].
    pub fn wake_up(&mut self) {
        self.shm.wake_up();
        if let Some(network) = &mut self.network {
            network.with(|it| it.busy_poll.has_sleeper = false);
            network.run_housekeeping();
        }
    }
}

impl Fabric for Router {
    type Local = Shm;
    type Network = Network;

    #[inline(always)]
    fn local(&mut self) -> &mut Shm {
        &mut self.shm
    }

    #[inline(always)]
    fn network(&mut self) -> Option<&mut Network> {
        self.network.as_deref_mut()
    }

    #[inline(always)]
    fn send_remote(
        &mut self,
        link: Link,
        header: Header,
        payload: Buf,
        coalesce: Coalesce,
    ) -> bool {
        let is_eager = payload.len() <= self.classes[Class::Verbs as usize].eager_limit;
        let network = self.network.as_mut().filter(|_| is_eager);
        network.is_some_and(|it| it.send_now(link, header, payload, coalesce))
    }

    #[inline(always)]
    fn send_tiny_remote(
        &mut self,
        link: Link,
        header: Header,
        payload: Buf,
        coalesce: Coalesce,
    ) -> bool {
        let is_eager = payload.len() <= self.classes[Class::Verbs as usize].eager_limit;
        match &mut self.network {
            Some(network) if is_eager => network.send_tiny(link, header, payload, coalesce),
            _ => false,
        }
    }

    #[inline(always)]
    fn take_remote<T>(
        &mut self,
        link: Link,
        take: impl Fn(&Frame) -> Option<T>,
    ) -> Option<Option<T>> {
        self.network.as_mut()?.take(link, take)
    }

    fn link(&mut self, address: &Address) -> Result<Link, FabricError> {
        let class = open::choose(&self.address, address)?;
        let link = match &mut self.network {
            Some(network) if class != Class::Shm => {
                self.shm.add_remote_peer(address);
                network.link(address, class)
            }
            _ => self.shm.link(address)?,
        };
        let name = self.classes[class as usize].name;
        log::trace!(
            "peer {} is {address:?}, and will be tried by {name}",
            link.0
        );
        Ok(link)
    }

    fn forget(&mut self, link: Link) -> bool {
        let is_forgotten = by_route!(self.forget(link));
        if is_forgotten {
            self.peers.free(link);
        }
        is_forgotten
    }

    fn hang_up(&mut self, link: Link) {
        self.peers.mark_removed(link);
        by_route!(self.hang_up(link));
    }

    #[inline]
    fn is_current(&self, link: Link) -> bool {
        self.peers.is_current(link)
    }

    fn links(&self) -> usize {
        self.peers.count()
    }

    fn classes(&self) -> &[Limits] {
        &self.classes
    }

    #[inline(always)]
    fn class_of(&self, link: Link) -> usize {
        (self.network.as_ref()).map_or(Class::Shm, |it| it.class_of(link)) as usize
    }
}

impl Frames for Router {
    #[inline]
    fn space(&mut self, link: Link, wanted: usize) -> Option<usize> {
        by_route!(self.space(link, wanted))
    }

    #[inline(always)]
    fn send(&mut self, link: Link, header: Header, payload: Buf, coalesce: Coalesce) -> bool {
        by_route!(self.send(link, header, payload, coalesce))
    }

    #[inline(always)]
    fn backlog(&mut self, link: Link) -> Range<u64> {
        by_route!(self.backlog(link))
    }

    #[inline(always)]
    fn peek(&mut self, link: Link) -> Option<Frame> {
        by_route!(self.peek(link), peek_any)
    }

    #[inline(always)]
    fn consume(&mut self, link: Link, frame: &Frame) {
        by_route!(self.consume(link, frame))
    }

    fn close(&mut self, link: Link) {
        by_route!(self.close(link))
    }
}

impl Progress for Router {
    #[inline(always)]
    fn active(&mut self) -> usize {
        let remote = match &mut self.network {
            Some(network) if network.is_awake => network.poll(),
            _ => 0,
        };
        self.shm.active() + remote
    }

    #[inline(always)]
    fn active_link(&self, nth: usize) -> Link {
        let local = self.shm.active_links();
        match (local.get(nth), &self.network) {
            (None, Some(network)) => network.ready[nth - local.len()],
            _ => local[nth],
        }
    }

    #[inline]
    fn housekeeping(&mut self) {
        self.shm.housekeeping();
        if let Some(network) = self.network.as_mut().filter(|it| it.is_housekeeping_due()) {
            network.run_housekeeping();
        }
    }

    #[inline]
    fn is_liveness_check_due(&mut self) -> bool {
        self.shm.is_liveness_check_due()
            || (self.network.as_mut())
                .is_some_and(|it| std::mem::take(&mut it.is_liveness_check_due))
    }

    #[inline]
    fn watch(&mut self, link: Link) {
        by_route!(self.watch(link))
    }

    #[inline]
    fn lost(&mut self) -> Option<(Link, Loss)> {
        (self.shm.lost()).or_else(|| self.network.as_mut()?.lost())
    }

    fn arm(&mut self) {
        self.shm.arm();
        (self.network.iter_mut()).for_each(|it| it.with(Transports::arm));
    }

    fn sleep(&mut self) {
        if let Some(longest) = self.fall_asleep() {
            let local = self.shm.descriptor();
            match &self.network {
                Some(network) => await_readable([local, network.descriptor()], longest),
                None => await_readable([local], longest),
            }
        }
        self.wake_up();
    }

    fn now(&self) -> Duration {
        self.shm.now()
    }

    #[inline]
    fn cpu_account(&mut self, cpu: usize) -> Option<&[AtomicI64; 2]> {
        self.shm.cpu_account(cpu)
    }
}
