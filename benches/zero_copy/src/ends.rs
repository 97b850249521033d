//! One end of a ping-pong, in each library.

use std::ops::{Deref, DerefMut};
use std::sync::mpsc::{Receiver, Sender};

use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::prelude::*;
use iceoryx2::sample::Sample;
use iceoryx2::sample_mut::SampleMut;
use ringway::{Address, Device, Filter, Loan, Peer, Received, ThreadLevel};

/// How the two threads meet.
pub struct Wire {
    pub is_first: bool,
    pub to_other: Sender<Vec<u8>>,
    pub from_other: Receiver<Vec<u8>>,
}

impl Wire {
    pub fn swap(&self, bytes: &[u8]) -> Vec<u8> {
        self.to_other.send(bytes.to_vec()).unwrap();
        self.from_other.recv().unwrap()
    }
}

pub trait End {
    type Loan: DerefMut<Target = [u8]>;

    fn open(wire: &Wire, len: usize) -> Self;
    fn loan(&mut self) -> Self::Loan;
    fn send(&mut self, loan: Self::Loan);
    fn receive(&mut self) -> impl Deref<Target = [u8]>;
}

pub struct Loans {
    device: Device,
    peer: Peer,
    len: usize,
}

impl End for Loans {
    type Loan = Loan;

    fn open(wire: &Wire, len: usize) -> Loans {
        let prepared = ringway::pre_init(ThreadLevel::Single).unwrap();
        let device = ringway::init(prepared.across_hosts(false)).unwrap();
        let address = Address::from_bytes(&wire.swap(device.address().as_bytes())).unwrap();
        let peer = device.add_peer(&address).unwrap();
        Loans { device, peer, len }
    }

    #[inline(always)]
    fn loan(&mut self) -> Loan {
        self.device.loan(self.peer, self.len).unwrap()
    }

    #[inline(always)]
    fn send(&mut self, loan: Loan) {
        self.device.send_loan(0.into(), loan).unwrap();
    }

    #[inline(always)]
    fn receive(&mut self) -> impl Deref<Target = [u8]> {
        let filter = Filter::exactly(self.peer, 0);
        let (_, message): (_, Received) = self.device.receive_in_place(filter).unwrap();
        message
    }
}

/// Ringway's plain send and receive, with a buffer for each.
pub struct Plain {
    link: Loans,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
}

impl End for Plain {
    type Loan = Vec<u8>;

    fn open(wire: &Wire, len: usize) -> Plain {
        Plain {
            link: Loans::open(wire, len),
            outgoing: vec![0; len],
            incoming: vec![0; len],
        }
    }

    #[inline(always)]
    fn loan(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.outgoing)
    }

    #[inline(always)]
    fn send(&mut self, buffer: Vec<u8>) {
        let Loans { device, peer, .. } = &self.link;
        device.send(*peer, 0.into(), &buffer).unwrap();
        self.outgoing = buffer;
    }

    #[inline(always)]
    fn receive(&mut self) -> impl Deref<Target = [u8]> {
        let Loans { device, peer, .. } = &self.link;
        (device.receive(Filter::exactly(*peer, 0), &mut self.incoming)).unwrap();
        &self.incoming[..]
    }
}

/// iceoryx2's publish and subscribe between processes, with the settings of its own benchmark.
pub struct Iceoryx {
    publisher: Publisher<ipc::Service, [u8], ()>,
    subscriber: Subscriber<ipc::Service, [u8], ()>,
    len: usize,
    _node: Node<ipc::Service>,
}

impl End for Iceoryx {
    type Loan = SampleMut<ipc::Service, [u8], ()>;

    fn open(wire: &Wire, len: usize) -> Iceoryx {
        let node = NodeBuilder::new().create::<ipc::Service>().unwrap();
        let service = |is_first: bool| {
            let name = format!("ringway-{}-{is_first}", std::process::id());
            node.service_builder(&ServiceName::new(&name).unwrap())
                .publish_subscribe::<[u8]>()
                .max_publishers(1)
                .max_subscribers(1)
                .history_size(0)
                .subscriber_max_buffer_size(1)
                .enable_safe_overflow(true)
        };
        let own = service(wire.is_first).create().unwrap();
        let publisher = own.publisher_builder().initial_max_slice_len(len);
        let publisher = publisher.create().unwrap();
        wire.swap(&[]);
        let other = service(!wire.is_first).open().unwrap();
        Iceoryx {
            publisher,
            subscriber: other.subscriber_builder().create().unwrap(),
            len,
            _node: node,
        }
    }

    #[inline(always)]
    fn loan(&mut self) -> Self::Loan {
        let sample = self.publisher.loan_slice_uninit(self.len).unwrap();
        // SAFETY: the bytes are in a file's mapping, so each has a value.
        unsafe { sample.assume_init() }
    }

    #[inline(always)]
    fn send(&mut self, sample: Self::Loan) {
        sample.send().unwrap();
    }

    #[inline(always)]
    fn receive(&mut self) -> impl Deref<Target = [u8]> {
        loop {
            let sample: Option<Sample<_, [u8], ()>> = self.subscriber.receive().unwrap();
            if let Some(sample) = sample {
                return sample;
            }
        }
    }
}
