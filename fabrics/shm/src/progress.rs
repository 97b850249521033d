//! Which links are polled, and how a device sleeps and is woken. `doorbell` has the protocol.

use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use super::Shm;
use super::doorbell::{self, Doorbell, PARKED, STARVED};
use super::layout::BANKS;
use super::link_state::{Intake, LinkState};
use super::loss::LIVENESS_INTERVAL;
use super::oob::Oob;
use super::order::Step;
use super::shm_ptr;
use ringway_cpu as cpu;
use ringway_fabric_base::wait_set::await_readable;
use ringway_fabric_base::{Link, Loss, Progress};

/// The interval of housekeeping, roughly 50 us. Reading the socket takes under 1 us.
const HOUSEKEEPING_TICKS: u64 = 150_000;
/// Polling this many idle links costs less than parking them.
const CHEAP_TO_POLL: usize = 8;
/// About 2 ms of polling. Wall time would not do: an oversubscribed rank may poll once in 2 ms.
const RUNS_PER_SWEEP: u32 = 40;
/// `membarrier` interrupts every CPU that runs a rank, so it is used among no more peers than this.
const FEW_PEERS: usize = 16;
/// The longest sleep while a hello, a Goodbye, a refusal or a cold frame is still to be sent.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);

impl Shm {
    pub(super) fn activate(&mut self, link: Link) {
        if let Some(state) = self.links.table.get_mut(link)
            && !std::mem::replace(&mut state.active, true)
        {
            state.set_wake_flags(0);
            self.active.push(link);
        }
    }

    #[cold]
    pub(super) fn activate_rung(&mut self) {
        let rung = self.doorbell.take_rung();
        // A cold link needs polling only while it has a frame.
        self.active.retain(|&link| {
            let state = &mut self.links[link];
            state.active = state.intake == Intake::Ring || state.has_cold_frame();
            state.active
        });
        for bank in (0..self.pool.inbox().banks).filter(|bank| rung >> bank & 1 != 0) {
            self.collect(bank);
        }
        for nth in 0..if rung >> BANKS == 0 {
            0
        } else {
            self.hot.len()
        } {
            if rung & doorbell::bit_of_link(self.hot[nth].0) != 0 {
                self.activate(self.hot[nth]);
            }
        }
    }

    /// Rings the doorbell if the peer asks: [`PARKED`] after a frame, [`STARVED`] after a credit.
    #[inline(always)]
    pub(super) fn notify(&mut self, link: Link, flag: u64) {
        if self.links[link].wake_flags.is_set(flag) {
            self.ring_doorbell(link, flag);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn ring_doorbell(&mut self, link: Link, flag: u64) {
        if self.links[link].wake_flags.take(flag) {
            self.ring(link, doorbell::bit_of_link);
        }
    }

    /// Follows a frame in a bank of the peer's inbox.
    pub(super) fn ring_for_inbox(&mut self, link: Link, bank: usize) {
        shm_ptr::fence(Step::SenderFence);
        self.ring(link, |_| 1 << bank);
    }

    /// `bit` is given the peer's number for the link.
    fn ring(&mut self, link: Link, bit: impl FnOnce(u32) -> u64) {
        if self.links[link].inbound.is_none() {
            // A peer that has read this end's hello has sent its own. Any other is woken by ours.
            self.read_socket();
        }
        if let Some(inbound) = &self.links[link].inbound
            && Doorbell::of(inbound.inbox().segment).ring(bit(inbound.link))
        {
            // If the peer's socket is full, the peer wakes anyway; at worst, by its timeout.
            self.send_oob(link, Oob::Wake, &[]);
        }
    }

    /// Wakes a peer that may be asleep, waiting for a store to a shared region that was just made.
    /// Returns `false` if it has to be tried again.
    #[inline]
    pub fn wake(&mut self, link: Link) -> bool {
        let connected = self.connect(link);
        match self.links[link].has_ring_out() {
            true => self.notify(link, PARKED),
            false => self.wake_cold(link),
        }
        connected || !self.links[link].is_alive()
    }

    /// A cold link has no wake flags, so it always rings.
    #[cold]
    fn wake_cold(&mut self, link: Link) {
        shm_ptr::fence(Step::SenderFence);
        self.ring(link, doorbell::bit_of_link);
    }

    /// Whether this device may call `membarrier`, and so spare its peers their fences.
    pub fn has_heavy_fence(&self) -> bool {
        self.membarrier && self.local.len() <= FEW_PEERS
    }

    #[cold]
    fn run_housekeeping(&mut self) {
        self.release_reserved();
        self.read_socket();
        self.retry_hellos();
        self.continue_closing();
        self.send_refusals();
        self.send_goodbyes();
        self.accounts.housekeeping(&self.socket);
        let now = self.now();
        if now - self.last_liveness_check >= LIVENESS_INTERVAL {
            self.check_peers();
            self.demote_idle();
            self.last_liveness_check = self.now();
        }
        self.housekeeping_runs = self.housekeeping_runs.wrapping_add(1);
        if self.active.len() > CHEAP_TO_POLL
            && self.housekeeping_runs.is_multiple_of(RUNS_PER_SWEEP)
        {
            self.park(false);
        }
        self.last_housekeeping = cpu::ticks();
    }

    /// Stops polling the links that have been idle since the last sweep, or all before a sleep.
    pub(super) fn park(&mut self, sleeping: bool) {
        let (mut parked, mut all_fence) = (Vec::new(), true);
        let fences = |it: &LinkState| it.inbound.as_ref().is_none_or(|it| it.must_fence);
        self.active.retain(|&link| {
            let state = &mut self.links[link];
            let before = std::mem::replace(&mut state.read_mark, state.rings.read_mark());
            // Until it has this end's hello, the peer has no doorbell to ring.
            let can_ring = state.is_greeted || !state.is_alive();
            if can_ring && (sleeping || before == state.read_mark) {
                state.active = false;
                state.set_wake_flags(PARKED);
                all_fence &= fences(state);
                parked.push(link);
            }
            state.active
        });
        let links = self.hot.iter().map(|&link| &self.links[link]);
        for state in links.filter(|state| sleeping && state.starved && !state.active) {
            state.set_wake_flags(PARKED | STARVED);
            all_fence &= fences(state);
        }
        doorbell::parked(all_fence);
        for link in parked {
            if self.links[link].has_frame() {
                self.activate(link);
            }
        }
    }

    /// The links that [`Progress::active`] counted.
    #[inline(always)]
    pub fn active_links(&self) -> &[Link] {
        &self.active
    }

    /// After [`Progress::arm`]: how long a sleep on [`Shm::descriptor`] may last, if there may be one.
    pub fn fall_asleep(&mut self) -> Option<Duration> {
        // A link that is active again has no wake flag set, so its frames would ring no doorbell.
        let is_polling = self.active.iter().any(|&link| self.links[link].is_greeted);
        // Nobody rings when an inbox has space again, or when a loan is returned.
        let retrying = self.is_space_awaited
            || !(self.unsent_hellos.is_empty()
                && self.refusals.is_empty()
                && self.unsent_goodbyes.is_empty());
        let longest = if retrying {
            RETRY_INTERVAL
        } else {
            LIVENESS_INTERVAL
        };
        (!is_polling && self.dying.is_empty() && self.doorbell.fall_asleep()).then_some(longest)
    }

    /// Whether the device is armed for sleep, and no peer has begun to wake it.
    pub fn is_asleep(&self) -> bool {
        self.doorbell.is_asleep()
    }

    /// Ends a sleep.
    pub fn wake_up(&mut self) {
        self.doorbell.wake_up();
        self.run_housekeeping();
    }

    /// Has each write to an eventfd end a sleep, until the eventfd is closed.
    pub fn wake_on(&self, event: BorrowedFd) -> std::io::Result<()> {
        self.socket.wake_on(event)
    }

    /// The descriptor on which a sleeping device waits.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.socket.descriptor()
    }
}

impl Progress for Shm {
    #[inline(always)]
    fn active(&mut self) -> usize {
        if self.doorbell.has_rung() {
            self.activate_rung();
        }
        self.active.len()
    }

    #[inline(always)]
    fn active_link(&self, nth: usize) -> Link {
        self.active[nth]
    }

    #[inline]
    fn housekeeping(&mut self) {
        if cpu::ticks().wrapping_sub(self.last_housekeeping) >= HOUSEKEEPING_TICKS {
            self.run_housekeeping();
        }
    }

    #[inline]
    fn is_liveness_check_due(&mut self) -> bool {
        std::mem::take(&mut self.is_check_due)
    }

    #[inline]
    fn watch(&mut self, link: Link) {
        self.links[link].awaited = true;
    }

    #[inline]
    fn lost(&mut self) -> Option<(Link, Loss)> {
        (!self.dying.is_empty()).then(|| self.reap())?
    }

    fn arm(&mut self) {
        self.is_space_awaited = false;
        self.park(true);
    }

    fn sleep(&mut self) {
        if let Some(longest) = self.fall_asleep() {
            await_readable([self.descriptor()], longest);
        }
        self.wake_up();
    }

    fn now(&self) -> Duration {
        self.opened.elapsed()
    }

    #[inline]
    fn cpu_account(&mut self, cpu: usize) -> Option<&[AtomicI64; 2]> {
        self.accounts.of(cpu)
    }
}
