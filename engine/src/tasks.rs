//! Awaiting requests, under any executor.
//!
//! A task makes progress whenever it is polled, and asks to be polled again until the wait policy
//! says to sleep. Then it arms the device, and leaves its waker with the *waker thread*, which
//! waits on the device's descriptors, wakes all the tasks, and never touches the device.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::mem::{self, ManuallyDrop};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ringway_fabrics::Progress;
use ringway_fabrics::process::spawn_with_signals_blocked;
use ringway_fabrics::wait_set::WaitSet;

use crate::raw::Ticket;
use crate::wait_policy::{Action, IdleTimer, Role};
use crate::{Buffer, Device, Error, Filter, Label, Peer, Request, Shared, Status};

#[derive(Default)]
struct Sleepers {
    wakers: HashMap<Ticket, Waker>,
    longest: Duration,
    is_closing: bool,
}

struct WakerThread {
    wait_set: WaitSet,
    sleepers: Mutex<Sleepers>,
    changed: Condvar,
}

impl WakerThread {
    /// No state here is left half changed by a panic.
    fn sleepers(&self) -> MutexGuard<'_, Sleepers> {
        self.sleepers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self) {
        loop {
            let is_idle = |it: &mut Sleepers| it.wakers.is_empty() && !it.is_closing;
            let sleepers = self.changed.wait_while(self.sleepers(), is_idle);
            let longest = match sleepers.unwrap_or_else(PoisonError::into_inner) {
                sleepers if sleepers.is_closing => return,
                sleepers => sleepers.longest,
            };
            self.wait_set.wait(longest);
            self.wait_set.clear();
            let wakers = mem::take(&mut self.sleepers().wakers);
            wakers.into_values().for_each(Waker::wake);
        }
    }
}

/// What a device keeps for its tasks.
#[derive(Default)]
pub(crate) struct Tasks {
    /// While the tasks sleep: the core's count of moves when they went to sleep.
    asleep_at: Cell<Option<u32>>,
    timer: RefCell<IdleTimer>,
    thread: OnceCell<(Arc<WakerThread>, JoinHandle<()>)>,
}

impl Drop for Tasks {
    fn drop(&mut self) {
        if let Some((thread, handle)) = self.thread.take() {
            thread.sleepers().is_closing = true;
            thread.changed.notify_one();
            thread.wait_set.wake();
            // A waker may have been the device's last owner. The waker thread then ends by itself.
            if handle.thread().id() != thread::current().id() {
                // The thread has printed a waker's panic, if any.
                let _ = handle.join();
            }
        }
    }
}

impl Device {
    /// Call after a progress pass, which may have completed a sleeping task's request or consumed
    /// its wake-up.
    #[inline(always)]
    pub(crate) fn check_sleeping_tasks(&self) {
        if let Some(moves) = self.tasks.asleep_at.get() {
            self.wake_tasks_unless_idle(moves);
        }
    }

    #[cold]
    #[inline(never)]
    fn wake_tasks_unless_idle(&self, moves: u32) {
        let is_idle = self.with(|core| {
            core.moves() == moves && core.fabric.is_asleep() && core.fabric.fall_asleep().is_some()
        });
        if !is_idle {
            self.wake_tasks();
        }
    }

    /// Call after starting a request, which needs progress whether or not it is ever awaited.
    #[inline(always)]
    pub(crate) fn wake_tasks(&self) {
        if self.tasks.asleep_at.take().is_some()
            && let Some((thread, _)) = self.tasks.thread.get()
        {
            thread.wait_set.wake();
        }
    }

    /// `None` if the system refuses a thread or a descriptor. Tasks then go on polling.
    fn waker_thread(&self) -> Option<&WakerThread> {
        if self.tasks.thread.get().is_none() {
            let thread = Arc::new(WakerThread {
                wait_set: self.with(|core| core.fabric.wait_set()).ok()?,
                sleepers: Mutex::default(),
                changed: Condvar::new(),
            });
            let shared = thread.clone();
            let handle = spawn_with_signals_blocked("ringway", move || shared.run()).ok()?;
            self.tasks.thread.get_or_init(|| (thread, handle));
        }
        Some(&self.tasks.thread.get()?.0)
    }

    fn poll_ticket(&self, ticket: Ticket, waker: &Waker) -> Poll<()> {
        let tasks = &self.tasks;
        let are_woken = || (tasks.thread.get()).is_some_and(|it| it.0.sleepers().wakers.is_empty());
        if tasks.asleep_at.get().is_some() && are_woken() {
            tasks.asleep_at.set(None);
        }
        if !self.raw().is_done(ticket) {
            self.progress();
        }
        if self.raw().is_done(ticket) {
            return Poll::Ready(());
        }
        if self.sleep_on(ticket, waker).is_none() {
            waker.wake_by_ref();
        }
        Poll::Pending
    }

    /// `None` if the task has to be polled again instead.
    fn sleep_on(&self, ticket: Ticket, waker: &Waker) -> Option<()> {
        let tasks = &self.tasks;
        if tasks.asleep_at.get().is_some() {
            let wakers = &mut self.waker_thread()?.sleepers().wakers;
            return (!wakers.is_empty()).then(|| drop(wakers.insert(ticket, waker.clone())));
        }
        let moves = self.with(|core| {
            let now = core.fabric.now();
            let idle = core.idle_time(&mut tasks.timer.borrow_mut(), now);
            // A move counts as no idle time, since `arm` makes passes of its own.
            let action = core.decide(Role::Task, Some(idle.unwrap_or_default()), now);
            (action == Action::Sleep).then(|| core.moves())
        })?;
        let thread = self.waker_thread()?;
        let longest = Some(self.arm()).filter(|it| !it.is_zero())?;
        tasks.asleep_at.set(Some(moves));
        let mut sleepers = thread.sleepers();
        sleepers.longest = longest;
        sleepers.wakers.insert(ticket, waker.clone());
        thread.changed.notify_one();
        Some(())
    }
}

/// A [`Request`] that is being awaited. Dropping it is dropping the request.
///
/// The first time that a task has to sleep, its device starts a thread to wake it, which ends when
/// the device closes.
///
/// ```
/// use ringway::{Filter, ThreadLevel};
///
/// let device = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
/// let me = device.add_peer(&device.address())?;
/// futures_executor::block_on(async {
///     let receive = device.start_receive(Filter::any(), vec![0; 5]);
///     device.start_send(me, 7.into(), b"hello".to_vec()).await.0?;
///     let (status, bytes) = receive.await;
///     assert_eq!((status?.tag, &bytes[..]), (7, &b"hello"[..]));
///     Ok::<(), ringway::Error>(())
/// })?;
/// # Ok::<(), ringway::Error>(())
/// ```
#[must_use = "await it, to learn the result and get the buffer back"]
pub struct Awaited<'a, B>(Option<Request<'a, B>>);

/// The bytes of a buffer stay where they are when it moves.
impl<B> Unpin for Awaited<'_, B> {}

impl<'a, B> IntoFuture for Request<'a, B> {
    type Output = (Result<Status, Error>, B);
    type IntoFuture = Awaited<'a, B>;

    fn into_future(self) -> Awaited<'a, B> {
        Awaited(Some(self))
    }
}

impl<B> Future for Awaited<'_, B> {
    type Output = (Result<Status, Error>, B);

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        const ENDED: &str = "the request was polled after it had ended";
        let ticket = self.0.as_ref().expect(ENDED).ticket();
        let ended = ticket.map_or(Poll::Ready(()), |(device, it)| {
            device.poll_ticket(it, context.waker())
        });
        ended.map(|()| self.0.take().expect(ENDED).wait())
    }
}

/// A request of a shared device, which takes the lock whenever it is touched.
pub(crate) struct Locking<'a, B>(&'a Shared, ManuallyDrop<Awaited<'a, B>>);

// SAFETY: the buffer is `Send`, and the device is reached only under its lock.
unsafe impl<B: Send> Send for Locking<'_, B> {}

impl<B> Future for Locking<'_, B> {
    type Output = (Result<Status, Error>, B);

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.with(|_| Pin::new(&mut *self.1).poll(context))
    }
}

impl<B> Drop for Locking<'_, B> {
    fn drop(&mut self) {
        // SAFETY: `self` is being dropped, so the request is not used again.
        self.0.with(|_| unsafe { ManuallyDrop::drop(&mut self.1) });
    }
}

impl Shared {
    /// Like [`Device::start_send`], for a task that may move between threads.
    pub fn start_send<B: Buffer>(
        &self,
        to: Peer,
        label: Label,
        buffer: B,
    ) -> impl Future<Output = (Result<Status, Error>, B)> + Send {
        self.locking(move |device| device.start_send(to, label, buffer))
    }

    /// Like [`Device::start_receive`], for a task that may move between threads.
    pub fn start_receive<B: Buffer>(
        &self,
        filter: Filter,
        buffer: B,
    ) -> impl Future<Output = (Result<Status, Error>, B)> + Send {
        self.locking(move |device| device.start_receive(filter, buffer))
    }

    /// Starts any request under the lock, for a task that may move between threads.
    ///
    /// # Panics
    /// If the request is another device's.
    pub fn start<B: Send>(
        &self,
        start: impl for<'a> FnOnce(&'a Device) -> Request<'a, B>,
    ) -> impl Future<Output = (Result<Status, Error>, B)> + Send {
        self.locking(|device| {
            let request = start(device);
            assert!(request.is_of(device), "the request is another device's");
            request
        })
    }

    pub(crate) fn locking<'a, B>(
        &'a self,
        start: impl FnOnce(&'a Device) -> Request<'a, B>,
    ) -> Locking<'a, B> {
        // SAFETY: this call is within `with`, and `Locking` puts every use of the request there.
        let request = self.with(|_| start(unsafe { self.device() }));
        Locking(self, ManuallyDrop::new(request.into_future()))
    }
}
