//! Every memory ordering of the rings and doorbells, by name and with its reason. The loom models
//! weaken them one at a time, and check that something then breaks.

use std::sync::atomic::Ordering;

/// An access to shared memory, or a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Release: the frame is written before its control word.
    Publish,
    /// Acquire, of `Publish`: the frame is read after its control word.
    Observe,
    /// Release: frames and loans are read before their space is given back.
    GiveCredit,
    /// Acquire, of `GiveCredit`: the space is written only after that.
    TakeCredit,
    /// Acquire, of `SenderFence`, which precedes every ring: links are polled after the doorbell.
    TakeDoorbell,
    /// Relaxed: a flag that publishes nothing, or a store that `Publish` or a fence orders.
    Flag,
    /// Fence: `PARKED` is set before the link is polled for the last time. It pairs with the
    /// sender's fence, between publishing a frame and reading the wake flags.
    Park,
    /// Fence: the sender's side of `Park`, where `membarrier` does not run it for the sender. It
    /// also orders the frame or credit before the doorbell.
    SenderFence,
    /// Fence: the doorbell rings before the sender looks for a sleeper.
    RingThenCheck,
    /// Fence, against `RingThenCheck`: the sleeper sets `ASLEEP` before it reads the doorbell.
    SleepThenCheck,
}

impl Step {
    #[inline(always)]
    pub fn ordering(self) -> Ordering {
        match self {
            Step::Publish | Step::GiveCredit => Ordering::Release,
            Step::Observe | Step::TakeCredit | Step::TakeDoorbell => Ordering::Acquire,
            Step::Flag => Ordering::Relaxed,
            Step::Park | Step::SenderFence | Step::RingThenCheck | Step::SleepThenCheck => {
                Ordering::SeqCst
            }
        }
    }
}
