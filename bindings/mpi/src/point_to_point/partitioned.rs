//! Partitioned communication.
//!
//! The receiver cuts its buffer into *segments* of whole partitions, and tells the sender how in an
//! [`Offer`]. Offers match in order, as MPI says that the two calls do. In each round, a segment is
//! one message, which leaves as soon as every partition of the sender's that it overlaps is ready.

// MPI fixes the parameters.
#![allow(clippy::too_many_arguments)]

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::rc::Rc;

use ringway::live::Account;
use ringway::{Device, Filter, Label, Peer};

use crate::abi::{
    Abi, Buffer, CommHandle, ConstArray, DatatypeHandle, InfoHandle, Out, Request, RequestHandle,
    Status,
};
use crate::communicator::{self, Communicator, Context};
use crate::datatype::{self, BUF, Data, Items};
use crate::error::{Class, Result, error};
use crate::library;
use crate::request::{self, Operation, Progress, Transfer};
use crate::serial::{Serial, Slots};
use crate::status::Report;

const SEGMENT_BITS: u32 = 8;
/// MPI's tags, which offers bear, lack this bit.
const IS_SEGMENT: u32 = 1 << 31;
const MOST_CHANNELS: u32 = IS_SEGMENT >> SEGMENT_BITS;

/// The numbers that this process's partitioned receives have taken.
static CHANNELS: Serial<Slots<()>> = Serial::new(Slots::new());

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Offer {
    channel: u32,
    segments: u32,
    segment_len: usize,
}

impl Offer {
    /// Where a segment is in a buffer of `len` bytes. Should the two buffers differ in length, the
    /// last segment takes up the difference, and so fails as any receive would.
    fn range(self, segment: usize, len: usize) -> Range<usize> {
        let start = |segment: usize| segment.saturating_mul(self.segment_len).min(len);
        match segment + 1 == self.segments as usize {
            true => start(segment)..len,
            false => start(segment)..start(segment + 1),
        }
    }

    fn tag(self, context: Context, segment: usize) -> u64 {
        context.partitioned_tag(IS_SEGMENT | self.channel << SEGMENT_BITS | segment as u32)
    }
}

/// What the two ends have in common.
struct End {
    context: Context,
    /// None for `MPI_PROC_NULL`.
    peer: Option<Peer>,
    tag: u32,
    data: Data,
    partitions: usize,
    /// This round's, by segment at the receiver, and in the order of sending at the sender.
    transfers: Vec<Transfer>,
    /// How many of those, from the first, are known to be done.
    finished: usize,
    outcome: Result,
}

impl End {
    fn check<A: Abi>(
        comm: &Communicator,
        items: Items<A, i64>,
        partitions: c_int,
        (argument, rank): (&str, c_int),
        tag: c_int,
    ) -> Result<End> {
        let partitions = usize::try_from(partitions);
        let partitions = partitions.map_err(|_| error!(Arg, "partitions is below 0"))?;
        let peer = comm.peers.get(rank as usize).copied();
        if peer.is_none() && rank != A::PROC_NULL {
            return Err(comm.no_such_rank(Class::Rank, argument, rank));
        }
        Ok(End {
            context: comm.context,
            peer,
            tag: (tag.try_into()).map_err(|_| error!(Tag, "tag is {tag}, below 0"))?,
            data: items.data_blocks(BUF, partitions)?,
            partitions,
            transfers: Vec::new(),
            finished: 0,
            outcome: Ok(()),
        })
    }

    fn begin_round(&mut self) {
        self.transfers.clear();
        (self.finished, self.outcome) = (0, Ok(()));
    }

    fn is_done(&mut self, device: &Device, nth: usize) -> bool {
        let result = self.transfers[nth].poll(device);
        if let (Some(Err(error)), Ok(())) = (&result, &self.outcome) {
            self.outcome = Err(error.clone());
        }
        result.is_some()
    }

    /// Done once all the transfers so far are.
    fn advance(&mut self, device: &Device) -> Progress {
        while self.finished < self.transfers.len() {
            if !self.is_done(device, self.finished) {
                return Progress::Idle;
            }
            self.finished += 1;
        }
        Progress::Done(self.outcome.clone())
    }

    fn check_partition(&self, partition: c_int) -> Result<usize> {
        let count = self.partitions;
        let found = usize::try_from(partition).ok().filter(|&it| it < count);
        found.ok_or_else(|| error!(Arg, "there is no partition {partition}, of {count} from 0"))
    }
}

struct Sender {
    end: End,
    rank: u32,
    /// Where the engine writes the offer.
    offer: Rc<Cell<Offer>>,
    /// The offer's receive, until that has ended.
    awaited: Option<Transfer>,
    /// Whether the offer came. Without it, every round fails.
    agreed: Result,
    ready: Vec<bool>,
    unready: usize,
    /// By segment, how many of its bytes are not ready. Empty until the offer has come.
    lacking: Vec<usize>,
}

impl Sender {
    fn send(&mut self, device: &Device, segment: usize) {
        let (offer, end) = (self.offer.get(), &mut self.end);
        let label = Label {
            tag: offer.tag(end.context, segment),
            data: self.rank,
        };
        let part = end.data.part(offer.range(segment, end.data.len()));
        let ticket = end
            .peer
            .and_then(|to| part.post_send(device.raw(), to, label));
        end.transfers.push(Transfer::new(ticket));
    }

    /// Sends the segments for which this partition was the last to be ready.
    fn release(&mut self, device: &Device, partition: usize) {
        let (offer, len) = (self.offer.get(), self.end.data.len());
        let each = len / self.end.partitions;
        let (mut at, stop) = (partition * each, (partition + 1) * each);
        while at < stop && !self.lacking.is_empty() {
            let last = self.lacking.len() - 1;
            let segment = (at.checked_div(offer.segment_len)).map_or(last, |it| it.min(last));
            let bytes = offer.range(segment, len).end.min(stop) - at;
            at += bytes;
            self.lacking[segment] -= bytes;
            if self.lacking[segment] == 0 {
                self.send(device, segment);
            }
        }
    }

    /// Cuts this round into the offer's segments, and sends those that are ready.
    fn cut(&mut self, device: &Device) {
        let (offer, len) = (self.offer.get(), self.end.data.len());
        for segment in 0..offer.segments as usize {
            self.lacking.push(offer.range(segment, len).len());
        }
        for partition in 0..self.ready.len() {
            if self.ready[partition] {
                self.release(device, partition);
            }
        }
        self.release_empty(device);
    }

    /// No byte ties an empty segment to a partition, so it waits for them all.
    fn release_empty(&mut self, device: &Device) {
        if self.unready == 0 {
            let (offer, len) = (self.offer.get(), self.end.data.len());
            for segment in (0..self.lacking.len()).filter(|&it| offer.range(it, len).is_empty()) {
                self.send(device, segment);
            }
        }
    }

    /// Returns whether the offer came just now.
    fn look_for_offer(&mut self, device: &Device) -> bool {
        let Some(result) = self.awaited.as_mut().and_then(|it| it.poll(device)) else {
            return false;
        };
        (self.awaited, self.agreed) = (None, result);
        self.cut(device);
        true
    }

    fn mark_ready(&mut self, device: &Device, partition: c_int) -> Result {
        let index = self.end.check_partition(partition)?;
        if std::mem::replace(&mut self.ready[index], true) {
            return Err(error!(Arg, "partition {partition} is ready already"));
        }
        self.unready -= 1;
        self.release(device, index);
        self.release_empty(device);
        Ok(())
    }
}

impl Operation for Sender {
    fn tell(&self, account: &mut Account) {
        if self.unready != 0 {
            account.need(|| crate::live::own_need("MPI_Pready"));
        }
        (self.awaited.iter().chain(&self.end.transfers)).for_each(|it| it.tell(account));
    }

    fn start(&mut self, device: &'static Device) -> Result {
        self.end.begin_round();
        self.ready.fill(false);
        self.unready = self.ready.len();
        self.lacking.clear();
        if self.awaited.is_none() {
            self.cut(device);
        }
        Ok(())
    }

    fn advance(&mut self, device: &'static Device) -> Progress {
        let moved = self.look_for_offer(device);
        match self.awaited.is_none() && self.unready == 0 {
            true if self.agreed.is_err() => Progress::Done(self.agreed.clone()),
            true => self.end.advance(device),
            false if moved => Progress::Moved,
            false => Progress::Idle,
        }
    }

    fn is_passive(&self) -> bool {
        self.awaited.is_none()
    }

    fn free(&mut self) -> Result {
        // It is not cancelled, or the offer would match the next send with this tag.
        if let Some(transfer) = self.awaited.take() {
            transfer.abandon(self.offer.clone());
        }
        Ok(())
    }
}

struct Receiver {
    end: End,
    source: c_int,
    offer: Offer,
    partitions_per_segment: usize,
}

impl Operation for Receiver {
    fn tell(&self, account: &mut Account) {
        self.end.transfers.iter().for_each(|it| it.tell(account));
    }

    fn start(&mut self, device: &'static Device) -> Result {
        let end = &mut self.end;
        end.begin_round();
        for segment in (0..self.offer.segments as usize).filter(|_| end.peer.is_some()) {
            let filter = Filter {
                from: end.peer,
                tag: self.offer.tag(end.context, segment),
                ignore: 0,
            };
            let part = end.data.part(self.offer.range(segment, end.data.len()));
            let ticket = part.post_receive(device.raw(), filter);
            end.transfers.push(Transfer::new(Some(ticket)));
        }
        Ok(())
    }

    fn advance(&mut self, device: &'static Device) -> Progress {
        self.end.advance(device)
    }

    fn is_passive(&self) -> bool {
        true
    }

    fn report(&mut self) -> Result<Report> {
        let lens = self.end.transfers.iter().map(|it| match it.report {
            Report::Found(status) => status.len,
            _ => 0,
        });
        Ok(self.end.peer.map_or(Report::Nobody, |_| {
            Report::Found(Status {
                source: self.source,
                tag: self.end.tag as c_int,
                len: lens.sum(),
                cancelled: false,
            })
        }))
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        CHANNELS.remove(self.offer.channel);
    }
}

fn sender(comm: &Communicator, end: End) -> Request {
    let offer = Rc::new(Cell::new(Offer::default()));
    let awaited = end.peer.map(|peer| {
        let filter = Filter {
            from: Some(peer),
            tag: end.context.partitioned_tag(end.tag),
            ignore: 0,
        };
        let (raw, place) = (comm.device().raw(), offer.as_ptr().cast());
        // SAFETY: the cell is kept until the receive has ended, and read only then.
        Transfer::new(Some(unsafe {
            raw.post_receive(filter, place, size_of::<Offer>())
        }))
    });
    request::persistent(Sender {
        rank: comm.rank() as u32,
        offer,
        awaited,
        agreed: Ok(()),
        ready: vec![false; end.partitions],
        unready: 0,
        lacking: Vec::new(),
        end,
    })
}

fn receiver(comm: &Communicator, end: End, source: c_int) -> Result<Request> {
    let partitions = end.partitions.max(1);
    let partitions_per_segment = partitions.div_ceil(1 << SEGMENT_BITS);
    let receiver = Receiver {
        source,
        offer: Offer {
            channel: CHANNELS.insert(()),
            segments: partitions.div_ceil(partitions_per_segment) as u32,
            segment_len: end.data.len() / partitions * partitions_per_segment,
        },
        partitions_per_segment,
        end,
    };
    if receiver.offer.channel >= MOST_CHANNELS {
        return Err(error!(
            Other,
            "a process may have {MOST_CHANNELS} partitioned receives at once; free some"
        ));
    }
    if let Some(to) = receiver.end.peer {
        let label = Label {
            tag: comm.context.partitioned_tag(receiver.end.tag),
            data: comm.rank() as u32,
        };
        let (raw, offer) = (comm.device().raw(), Rc::new(receiver.offer));
        let bytes = Rc::as_ptr(&offer).cast();
        // SAFETY: the offer has no padding, and is kept until the send has ended.
        Transfer::new(unsafe { raw.post_send(to, label, bytes, size_of::<Offer>()) })
            .abandon(offer);
    }
    Ok(request::persistent(receiver))
}

pub fn psend_init<A: Abi>(
    buf: Buffer,
    partitions: c_int,
    count: i64,
    datatype: DatatypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    _info: InfoHandle<A>,
    request: Out<RequestHandle<A>>,
) -> Result {
    communicator::with(comm, |comm| {
        let items = Items(buf, count, datatype);
        let end = End::check(comm, items, partitions, ("dest", dest), tag)?;
        request.check("request")?.set(sender(comm, end).handle());
        Ok(())
    })
}

pub fn precv_init<A: Abi>(
    buf: Buffer,
    partitions: c_int,
    count: i64,
    datatype: DatatypeHandle<A>,
    source: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    _info: InfoHandle<A>,
    request: Out<RequestHandle<A>>,
) -> Result {
    communicator::with(comm, |comm| {
        let items = Items(buf, count, datatype);
        let end = End::check(comm, items, partitions, ("source", source), tag)?;
        let request = request.check("request")?;
        request.set(receiver(comm, end, source)?.handle());
        Ok(())
    })
}

fn ready<A: Abi>(request: RequestHandle<A>, partitions: &mut dyn Iterator<Item = c_int>) -> Result {
    let (device, entry) = (library::device()?, request::owned(request)?);
    let mark = |sender: &mut Sender| {
        for partition in partitions {
            let marked = sender.mark_ready(device, partition);
            marked.map_err(|error| error.on(sender.end.context))?;
        }
        Ok(sender.awaited.is_some())
    };
    let active = entry.filter(|it| !it.is_inactive());
    let lacks_offer = active
        .and_then(|it| it.with_kind(mark))
        .unwrap_or_else(|| {
            Err(error!(
                Request,
                "request is not a partitioned send that has been started"
            ))
        })?;
    if lacks_offer {
        device.progress();
    }
    Ok(())
}

pub fn pready<A: Abi>(partition: c_int, request: RequestHandle<A>) -> Result {
    ready(request, &mut (partition..=partition))
}

pub fn pready_range<A: Abi>(low: c_int, high: c_int, request: RequestHandle<A>) -> Result {
    ready(request, &mut (low..=high))
}

pub fn pready_list<A: Abi>(
    length: c_int,
    partitions: ConstArray<c_int>,
    request: RequestHandle<A>,
) -> Result {
    let partitions = partitions.check("array_of_partitions", datatype::count("length", length)?)?;
    ready(request, &mut partitions.iter().map(Cell::get))
}

pub fn parrived<A: Abi>(request: RequestHandle<A>, partition: c_int, flag: Out<c_int>) -> Result {
    let (device, flag) = (library::device()?, flag.check("flag")?);
    if A::request(request.0) == Request::Null {
        flag.set(1);
        return Ok(());
    }
    let entry = request::owned(request)?;
    let look = |receiver: &mut Receiver| {
        let end = &mut receiver.end;
        let index = (end.check_partition(partition)).map_err(|error| error.on(end.context))?;
        // Between rounds the transfers are the last round's, or there are none.
        let segment = index / receiver.partitions_per_segment;
        Ok(segment >= end.transfers.len() || end.is_done(device, segment))
    };
    let has_arrived = || {
        let arrived = entry.as_ref().and_then(|it| it.with_kind(look));
        arrived.unwrap_or_else(|| Err(error!(Request, "request is not a partitioned receive")))
    };
    let arrived = has_arrived()? || {
        device.progress();
        has_arrived()?
    };
    flag.set(arrived.into());
    Ok(())
}
