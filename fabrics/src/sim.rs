//! A seeded fabric for tests: several devices in one thread, with tiny queues, delays and failures.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::ptr;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;

use crate::{Access, Address, Fabric, FabricError, Frame, Header, Link, Offer, Reach, Tally};

/// How a simulated network behaves.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// Decides every delay and failure.
    pub seed: u64,
    /// How many frames one direction of a link holds.
    pub depth: usize,
    /// The longest payload, in units of [`Tally::UNIT`].
    pub frame_units: usize,
    /// The longest delay of a frame, in microseconds. Each look at a link takes one.
    pub delay: u64,
    /// How buffers can be reached.
    pub reach: Reach,
    /// The share of direct copies that fail.
    pub failures: f64,
    /// How many tallies one end of a link may have open.
    pub tallies: usize,
}

struct Packet {
    due: u64,
    header: Header,
    payload: Vec<u8>,
}

struct Network {
    conditions: Conditions,
    random: Rng,
    clock: u64,
    /// By sender and receiver.
    queues: HashMap<(Link, Link), VecDeque<Packet>>,
    /// By opener, peer and number: the bytes left.
    tallies: HashMap<(Link, Link, u32), usize>,
    tallies_opened: u32,
    closed: Vec<bool>,
    /// The owner, the peer and the address of each pinned buffer.
    pins: Vec<(Link, Link, u64)>,
}

/// One device of a simulated network. Its link to each device has that device's number.
pub struct Sim {
    me: Link,
    network: Rc<RefCell<Network>>,
    /// The links whose loss has not been reported.
    open: Vec<Link>,
    devices: usize,
    /// What [`Fabric::favours_kernel`] says.
    pub favours_kernel: bool,
    /// How many direct writes it has tried.
    pub writes: usize,
}

impl Sim {
    /// Makes a network of devices.
    pub fn network(devices: usize, conditions: Conditions) -> Vec<Sim> {
        let network = Rc::new(RefCell::new(Network {
            conditions,
            random: Rng::with_seed(conditions.seed),
            clock: 0,
            queues: HashMap::new(),
            tallies: HashMap::new(),
            tallies_opened: 0,
            closed: vec![false; devices],
            pins: Vec::new(),
        }));
        let links = || (0..devices as u32).map(Link);
        links()
            .map(|me| Sim {
                me,
                network: network.clone(),
                open: links().collect(),
                devices,
                favours_kernel: conditions.seed >> me.0 & 1 == 1,
                writes: 0,
            })
            .collect()
    }

    /// How many buffers are pinned between devices that are both open.
    pub fn pins(&self) -> usize {
        let network = self.network.borrow();
        let is_open = |link: Link| !network.closed[link.index()];
        let pins = network.pins.iter();
        pins.filter(|pin| is_open(pin.0) && is_open(pin.1)).count()
    }

    /// # Safety
    /// Both ranges are valid.
    unsafe fn copy(&self, link: Link, from: *const u8, to: *mut u8, len: usize) -> bool {
        let network = &mut *self.network.borrow_mut();
        let works =
            !network.closed[link.index()] && network.random.f64() >= network.conditions.failures;
        // SAFETY: the caller's. One that fails stops half way, as the kernel's may.
        unsafe { ptr::copy(from, to, if works { len } else { len / 2 }) };
        works
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        self.network.borrow_mut().closed[self.me.index()] = true;
    }
}

impl Fabric for Sim {
    fn address(&self) -> Address {
        Address::new(0, 0, [self.me.0.into(), 0])
    }

    fn link(&mut self, address: &Address) -> Result<Link, FabricError> {
        Ok(Link(address.id[0] as u32))
    }

    fn links(&self) -> usize {
        self.devices
    }

    unsafe fn try_send(
        &mut self,
        link: Link,
        header: Header,
        payload: *const u8,
        len: usize,
    ) -> bool {
        if self.room(link, len) != Some(len) {
            return false;
        }
        let mut bytes = vec![0; len];
        // SAFETY: the caller's.
        unsafe { payload.copy_to(bytes.as_mut_ptr(), len) };
        let network = &mut *self.network.borrow_mut();
        let due = network.clock + network.random.u64(..=network.conditions.delay);
        let queue = network.queues.entry((self.me, link)).or_default();
        queue.push_back(Packet {
            due,
            header,
            payload: bytes,
        });
        true
    }

    fn room(&mut self, link: Link, wanted: usize) -> Option<usize> {
        let network = self.network.borrow();
        let queued = network
            .queues
            .get(&(self.me, link))
            .map_or(0, VecDeque::len);
        let Conditions {
            depth, frame_units, ..
        } = network.conditions;
        (queued < depth).then_some(wanted.min(frame_units * Tally::UNIT))
    }

    fn peek(&mut self, link: Link) -> Option<Frame> {
        let mut network = self.network.borrow_mut();
        network.clock += 1;
        let packet = network.queues.get(&(link, self.me))?.front()?;
        let (payload, len) = (packet.payload.as_ptr(), packet.payload.len());
        (packet.due <= network.clock).then_some(Frame {
            header: packet.header,
            payload,
            len,
            token: 0,
        })
    }

    fn consume(&mut self, link: Link, _: &Frame) {
        let mut network = self.network.borrow_mut();
        let packet = network
            .queues
            .get_mut(&(link, self.me))
            .and_then(VecDeque::pop_front);
        packet.expect("a frame was peeked").payload.fill(0xEE);
    }

    fn active(&mut self) -> usize {
        self.devices
    }

    fn active_link(&self, nth: usize) -> Link {
        Link(nth as u32)
    }

    fn tend(&mut self) {}

    fn lost(&mut self) -> Option<(Link, String)> {
        let network = self.network.borrow();
        let silent = |link| {
            network
                .queues
                .get(&(link, self.me))
                .is_none_or(VecDeque::is_empty)
        };
        let nth = self
            .open
            .iter()
            .position(|&link| network.closed[link.index()] && silent(link))?;
        Some((self.open.swap_remove(nth), "it has closed".into()))
    }

    fn doze(&mut self) {}

    fn sleep(&mut self) {
        panic!("a simulated device would sleep for ever");
    }

    fn now(&self) -> Duration {
        Duration::from_micros(self.network.borrow().clock)
    }

    fn offer(&mut self, _: Link, buffer: *const u8, _: usize) -> Offer {
        let mapped = self.network.borrow().conditions.reach == Reach::Mapped;
        Offer {
            address: buffer.expose_provenance() as u64,
            key: mapped.into(),
        }
    }

    fn favours_kernel(&self, _: usize) -> bool {
        self.favours_kernel
    }

    fn reach(&mut self, _: Link, offer: Offer, _: usize) -> Reach {
        match self.network.borrow().conditions.reach {
            _ if offer.address == 0 => Reach::Frames,
            Reach::Adapter if offer.key == 0 => Reach::Frames,
            reach => reach,
        }
    }

    fn pin(&mut self, link: Link, buffer: *const u8, _: usize) -> Option<Offer> {
        let network = &mut *self.network.borrow_mut();
        let Conditions {
            reach, failures, ..
        } = network.conditions;
        let address = buffer.expose_provenance() as u64;
        (reach == Reach::Adapter && network.random.f64() >= failures).then(|| {
            network.pins.push((self.me, link, address));
            Offer { address, key: 1 }
        })
    }

    fn unpin(&mut self, link: Link, offer: Offer) {
        let pins = &mut self.network.borrow_mut().pins;
        let nth = pins
            .iter()
            .position(|&it| it == (self.me, link, offer.address));
        pins.swap_remove(nth.expect("the buffer was pinned"));
    }

    unsafe fn start(
        &mut self,
        link: Link,
        access: Access,
        remote: Offer,
        local: *mut u8,
        len: usize,
        token: u32,
    ) {
        let pin = (link, self.me, remote.address);
        assert!(access == Access::Read && self.network.borrow().pins.contains(&pin));
        // SAFETY: the caller's.
        let done = unsafe { self.read(link, remote, 0, local, len) };
        let network = &mut *self.network.borrow_mut();
        let packet = Packet {
            due: network.clock + network.random.u64(..=network.conditions.delay),
            header: Header {
                kind: Header::FINISHED,
                data: token,
                tag: done.into(),
            },
            payload: Vec::new(),
        };
        let queue = network.queues.entry((link, self.me)).or_default();
        queue.push_back(packet);
    }

    unsafe fn read(
        &mut self,
        link: Link,
        from: Offer,
        offset: usize,
        into: *mut u8,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's.
        unsafe {
            self.copy(
                link,
                ptr::with_exposed_provenance(from.address as usize + offset),
                into,
                len,
            )
        }
    }

    unsafe fn write(
        &mut self,
        link: Link,
        into: Offer,
        offset: usize,
        from: *const u8,
        len: usize,
    ) -> bool {
        self.writes += 1;
        // SAFETY: the caller's.
        unsafe {
            self.copy(
                link,
                from,
                ptr::with_exposed_provenance_mut(into.address as usize + offset),
                len,
            )
        }
    }

    fn open_tally(&mut self, link: Link, bytes: usize) -> Tally {
        let mut network = self.network.borrow_mut();
        let open = network
            .tallies
            .keys()
            .filter(|key| (key.0, key.1) == (self.me, link))
            .count();
        if open == network.conditions.tallies {
            return Tally::default();
        }
        network.tallies_opened += 1;
        let number = network.tallies_opened;
        network
            .tallies
            .insert((self.me, link, number), bytes.next_multiple_of(Tally::UNIT));
        Tally(number)
    }

    fn claim(&mut self, link: Link, tally: Tally, own: bool, most: usize) -> usize {
        let key = if own {
            (self.me, link, tally.0)
        } else {
            (link, self.me, tally.0)
        };
        self.network
            .borrow_mut()
            .tallies
            .get_mut(&key)
            .map_or(0, |left| {
                let taken = most.next_multiple_of(Tally::UNIT).min(*left);
                *left -= taken;
                taken
            })
    }

    fn close_tally(&mut self, link: Link, tally: Tally) {
        let closed = self
            .network
            .borrow_mut()
            .tallies
            .remove(&(self.me, link, tally.0));
        closed.expect("the tally was open");
    }
}
