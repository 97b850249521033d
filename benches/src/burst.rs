//! One burst of messages: written, then moved against the clock, then checked.
//!
//! Each message of a burst has its own buffer at both ends, so every byte can be checked after
//! the clock has stopped.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ringway::{Device, Filter, Label, Peer, Status};

use crate::{Cause, payload};

pub const PAYLOAD: u64 = 1;
const SIGNAL: u64 = 2;
const CACHE_LINE: usize = 64;
const PAGE: usize = 4096;
/// A burst of short messages is long enough to time, and still fits a core's own cache.
const SHORT_BURST_BYTES: usize = 128 << 10;
const WINDOW_BYTES: usize = 16 << 20;
const FEWEST_MESSAGES: usize = 4;
const WIDEST_WINDOW: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    Latency,
    OneWay,
    TwoWay,
    /// No messages: each rank copies a one-way burst within its own memory.
    Copy,
}

impl Suite {
    pub const ALL: [Suite; 4] = [Suite::Latency, Suite::OneWay, Suite::TwoWay, Suite::Copy];
}

/// The layout of a burst.
#[derive(Clone, Copy)]
pub struct Shape {
    suite: Suite,
    len: usize,
    /// From one buffer to the next.
    stride: usize,
    /// Messages in flight.
    window: usize,
    /// Messages that each sender sends.
    count: usize,
}

impl Shape {
    pub fn new(suite: Suite, len: usize) -> Shape {
        let stride = len.max(1).next_multiple_of(CACHE_LINE);
        let window = match suite {
            Suite::Latency => 1,
            _ => (WINDOW_BYTES / stride).clamp(FEWEST_MESSAGES, WIDEST_WINDOW),
        };
        let count = (SHORT_BURST_BYTES / stride).max(FEWEST_MESSAGES);
        Shape {
            suite,
            len,
            stride,
            window,
            count: count.next_multiple_of(window),
        }
    }

    pub fn footprint(&self) -> usize {
        self.count * self.stride
    }

    fn sends(&self, rank: usize) -> bool {
        self.suite != Suite::OneWay || rank == 0
    }

    fn receives(&self, rank: usize) -> bool {
        self.suite != Suite::Copy && self.sends(1 - rank)
    }
}

/// Page-aligned heap memory, which a peer cannot map: the usual case, and the harder one.
struct Buffers(Vec<u8>);

impl Buffers {
    fn new(footprint: usize) -> Buffers {
        Buffers(vec![1; footprint + PAGE])
    }

    fn each(&mut self, shape: Shape) -> impl Iterator<Item = &mut [u8]> {
        let start = self.0.as_ptr().addr().wrapping_neg() % PAGE;
        self.0[start..][..shape.footprint()]
            .chunks_exact_mut(shape.stride)
            .map(move |slot| &mut slot[..shape.len])
    }
}

/// The way to the other rank.
#[derive(Clone, Copy)]
pub struct Link<'d> {
    pub device: &'d Device,
    pub peer: Peer,
    pub rank: usize,
}

impl Link<'_> {
    /// Waits for the other rank, and gives both of them rank 0's `choice`.
    pub fn agree(self, choice: bool) -> Result<bool, Cause> {
        if self.rank == 0 {
            self.signal(choice)?;
            return self.await_signal();
        }
        let choice = self.await_signal()?;
        self.signal(choice)?;
        Ok(choice)
    }

    fn signal(self, flag: bool) -> Result<(), Cause> {
        Ok(self
            .device
            .send(self.peer, label(SIGNAL, flag.into()), &[])?)
    }

    fn await_signal(self) -> Result<bool, Cause> {
        Ok(self.device.receive(self.filter(SIGNAL), &mut [])?.data != 0)
    }

    pub fn filter(self, tag: u64) -> Filter {
        Filter {
            from: Some(self.peer),
            tag,
            ignore: 0,
        }
    }
}

fn label(tag: u64, data: u32) -> Label {
    Label { tag, data }
}

/// One rank's part in the bursts. Only rank 0's times mean anything.
pub struct End<'d> {
    link: Link<'d>,
    outgoing: Buffers,
    incoming: Buffers,
    /// Messages that each sender has sent before this burst.
    sent: u64,
    /// Messages that this rank has received and found right.
    pub checked: u64,
}

impl<'d> End<'d> {
    pub fn new(link: Link<'d>, footprint: usize) -> End<'d> {
        End {
            link,
            outgoing: Buffers::new(footprint),
            incoming: Buffers::new(footprint),
            sent: 0,
            checked: 0,
        }
    }

    /// Adds the nanoseconds a message took to `samples`: one for each round trip of a latency
    /// burst, and one for the whole of any other.
    pub fn burst(&mut self, shape: Shape, samples: &mut Vec<f64>) -> Result<(), Cause> {
        self.write(shape);
        self.transfer(shape, samples)?;
        self.check(shape)
    }

    fn serials(&self, sender: usize) -> impl Iterator<Item = u64> + use<> {
        (self.sent..).map(move |number| 2 * number + sender as u64)
    }

    fn write(&mut self, shape: Shape) {
        if shape.sends(self.link.rank) {
            let serials = self.serials(self.link.rank);
            for (message, serial) in self.outgoing.each(shape).zip(serials) {
                payload::fill(message, serial);
            }
        }
    }

    fn check(&mut self, shape: Shape) -> Result<(), Cause> {
        if shape.receives(self.link.rank) {
            let serials = self.serials(1 - self.link.rank);
            for (message, serial) in self.incoming.each(shape).zip(serials) {
                if let Some(offset) = payload::first_wrong_byte(message, serial) {
                    return Err(Cause::wrong_byte(shape.len, offset));
                }
                self.checked += 1;
            }
        }
        self.sent += shape.count as u64;
        Ok(())
    }

    fn transfer(&mut self, shape: Shape, samples: &mut Vec<f64>) -> Result<(), Cause> {
        self.link.agree(true)?;
        let each = |took: Duration, messages: usize| took.as_secs_f64() * 1e9 / messages as f64;
        match shape.suite {
            Suite::Latency => {
                let stamps = self.ping_pong(shape)?;
                samples.extend(stamps.windows(2).map(|pair| each(pair[1] - pair[0], 2)));
            }
            Suite::OneWay => samples.push(each(self.stream(shape)?, shape.count)),
            Suite::TwoWay => samples.push(each(self.stream(shape)?, 2 * shape.count)),
            Suite::Copy => samples.push(each(self.copy(shape)?, 2 * shape.count)),
        }
        Ok(())
    }

    /// When each of rank 0's sends returned. The clock is read while the message is under way, so
    /// it adds nothing to a round trip.
    fn ping_pong(&mut self, shape: Shape) -> Result<Vec<Instant>, Cause> {
        let Link { device, peer, rank } = self.link;
        let filter = self.link.filter(PAYLOAD);
        let mut stamps = Vec::with_capacity(shape.count);
        let buffers = self.outgoing.each(shape).zip(self.incoming.each(shape));
        for (index, (outgoing, incoming)) in (0..).zip(buffers) {
            if rank == 0 {
                device.send(peer, label(PAYLOAD, index), outgoing)?;
                stamps.push(Instant::now());
            }
            check_envelope(device.receive(filter, incoming)?, shape, index)?;
            if rank == 1 {
                device.send(peer, label(PAYLOAD, index), outgoing)?;
            }
        }
        Ok(stamps)
    }

    /// Windows of nonblocking messages. Rank 1 acknowledges each, so the time covers delivery.
    fn stream(&mut self, shape: Shape) -> Result<Duration, Cause> {
        let link = self.link;
        let Link { device, peer, rank } = link;
        let window_if = |taking_part| if taking_part { shape.window } else { 0 };
        let (to_send, to_receive) = (
            window_if(shape.sends(rank)),
            window_if(shape.receives(rank)),
        );
        let mut outgoing = (0..).zip(self.outgoing.each(shape));
        let mut incoming = (0..).zip(self.incoming.each(shape));
        device.scope(|scope| {
            let mut sends = Vec::with_capacity(to_send);
            let mut receives = Vec::with_capacity(to_receive);
            let start = Instant::now();
            for _ in 0..shape.count / shape.window {
                for (index, buffer) in incoming.by_ref().take(to_receive) {
                    receives.push((index, scope.start_receive(link.filter(PAYLOAD), buffer)));
                }
                for (index, message) in outgoing.by_ref().take(to_send) {
                    sends.push(scope.start_send(peer, label(PAYLOAD, index), message));
                }
                for request in sends.drain(..) {
                    request.wait().0?;
                }
                for (index, request) in receives.drain(..) {
                    check_envelope(request.wait().0?, shape, index)?;
                }
                if rank == 0 {
                    link.await_signal()?;
                } else {
                    link.signal(true)?;
                }
            }
            Ok(start.elapsed())
        })
    }

    fn copy(&mut self, shape: Shape) -> Result<Duration, Cause> {
        let start = Instant::now();
        for (from, to) in self.outgoing.each(shape).zip(self.incoming.each(shape)) {
            black_box(to).copy_from_slice(from);
        }
        self.link.agree(true)?;
        Ok(start.elapsed())
    }
}

/// Even an empty message can be lost or overtaken, so each carries its place in the burst.
fn check_envelope(status: Status, shape: Shape, index: u32) -> Result<(), Cause> {
    let Status { len, data, .. } = status;
    if (len, data) == (shape.len, index) {
        return Ok(());
    }
    Err(Cause::Corrupted {
        len: shape.len,
        how: format!("number {data}, of {len} bytes, came in the place of number {index}"),
    })
}

#[cfg(test)]
mod tests;
