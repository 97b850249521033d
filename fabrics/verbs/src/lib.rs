//! The fabric between hosts that have RDMA: reliable-connected queue pairs over `libibverbs`.
//!
//! | Files | Subject |
//! |---|---|
//! | `discover`, `port` | which ports there are, and which to use |
//! | `adapter`, `rail`, `slots`, `cq`, `rcache` | an open port, and what its queue pairs share |
//! | `card`, `qp`, `post` | a queue pair |
//! | `link`, `connect`, `close` | a link's connection, from the handshake to its end |
//! | `packet`, `ring`, `send`, `receive`, `frames`, `control` | the path of a frame |
//! | `transfer` | RDMA on users' buffers |
//! | `progress` | polling and sleep |
//!
//! The router runs the handshake, and keeps its socket to detect the peer's exit.
//!
//! This crate is a part of `ringway`, and its items may change in any release.

mod adapter;
mod card;
mod close;
mod connect;
mod control;
mod cq;
mod discover;
mod forks;
mod frames;
mod link;
mod lru;
mod mappings;
mod monitor;
mod packet;
mod port;
mod post;
mod progress;
mod qp;
mod rail;
mod rcache;
mod receive;
mod ring;
mod send;
mod sizes;
mod slots;
mod sys;
#[cfg(all(test, not(loom)))]
mod tests;
mod transfer;
mod work;

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use ringway_fabric_base::process::open_above_stdio;
use ringway_fabric_base::{Bulk, Limits, Link, Loss, PerLink};
use ringway_tuning::Settings;
use rustix::event::epoll;
use slab::Slab;

use adapter::Adapter;
pub use card::BusinessCard;
pub use connect::PathProbe;
use discover::Device;
use link::{Connection, LinkState};
use port::Port;
pub use port::{ACTIVE_BUT, NOT_ACTIVE};
use rail::{Rail, Rails};
pub use sizes::LEAST_PAYLOAD;
use transfer::{Registered, Striped};

/// One device's adapters. The fields are dropped in order, so queue pairs go before their rails.
pub struct Verbs {
    links: Links,
    rails: Rails,
    /// The ports that may be used, and the one that a new link tries first.
    ports: Vec<Port>,
    home: u8,
    /// An epoll set of every rail's completion channel and asynchronous events.
    events: OwnedFd,
    /// The links that have frames, those that have something to post, and those that have a ring.
    ready: Vec<Link>,
    pending: Vec<Link>,
    rings: Vec<Link>,
    failures: Vec<(Link, Loss)>,
    /// By their descriptors.
    windows: HashMap<(u64, u64), Registered>,
    striped: Slab<Striped>,
    /// How many queue pairs only carry stripes, and how many chunks of transfers are in flight.
    further_qps: u32,
    chunks: u32,
    /// Whether the next completion is sure to end a sleep.
    is_armed: bool,
    /// How many times the caller has looked for frames, from 1. A burst of sends has no look in it.
    looks: u64,
    /// How many packets with frames have arrived, wrapping.
    packets: u32,
    library: &'static sys::Library,
    settings: Settings,
}

#[derive(Default)]
struct Links(PerLink<LinkState, false>);

impl Links {
    #[inline]
    fn of(&mut self, link: Link) -> &mut LinkState {
        self.0.get_or_insert_with(link, LinkState::default)
    }

    #[inline(always)]
    fn connection(&mut self, link: Link) -> Option<&mut Connection> {
        self.0.get_mut(link)?.connection.as_deref_mut()
    }
}

impl Verbs {
    /// The limits and costs of a link.
    pub fn limits(settings: &Settings) -> Limits {
        Limits {
            name: "verbs",
            eager_limit: settings.verbs_eager_limit,
            sends_ahead: false,
            chunk: None,
            frame_paths: vec![(usize::MAX, "copied through registered buffers")],
            bulk: Bulk::Rdma,
        }
    }

    /// Opens the best port, if the host has one that can be used. The outer error says why it has
    /// none; the inner one, why that port cannot be opened.
    pub fn open(settings: &Settings) -> Result<Result<Verbs, String>, String> {
        let library = sys::library()?;
        let (ports, devices) = discover::find_ports(library, settings)?;
        let home = port::preferred(&ports, discover::local_rank()) as u8;
        let events = open_above_stdio(|| epoll::create(epoll::CreateFlags::CLOEXEC));
        let events = events.map_err(|cause| format!("cannot make an epoll set: {cause}"));
        Ok(events.and_then(|events| {
            let mut verbs = Verbs {
                links: Links::default(),
                rails: Rails::default(),
                ports,
                home,
                events,
                ready: Vec::new(),
                pending: Vec::new(),
                rings: Vec::new(),
                failures: Vec::new(),
                windows: HashMap::new(),
                striped: Slab::new(),
                further_qps: 0,
                chunks: 0,
                is_armed: false,
                looks: 1,
                packets: 0,
                library,
                settings: settings.clone(),
            };
            verbs.add_rail(home, devices, settings.verbs_buffers)?;
            Ok(verbs)
        }))
    }

    fn add_rail(&mut self, index: u8, devices: Vec<Device>, buffers: usize) -> Result<(), String> {
        let port = &self.ports[usize::from(index)];
        let cannot = |cause: std::io::Error| format!("cannot open {}: {cause}", port.name);
        let device = devices.into_iter().find(|it| it.name == port.device);
        let device = device.ok_or_else(|| cannot(std::io::ErrorKind::NotFound.into()))?;
        let adapter = Adapter::new(self.library, device.context, port.clone(), &self.settings);
        let rail = Rail::new(index, adapter.map_err(cannot)?, buffers, &self.settings)?;
        for descriptor in rail.adapter.descriptors() {
            let (data, flags) = (epoll::EventData::new_u64(0), epoll::EventFlags::IN);
            epoll::add(&self.events, descriptor, data, flags).map_err(|it| cannot(it.into()))?;
        }
        // The caller may be asleep already.
        (rail.queues.completions.arm(&rail.adapter.calls)).map_err(cannot)?;
        self.rails.insert(rail);
        Ok(())
    }

    /// Opens a further port with that many bytes of slots, unless it is open.
    fn open_rail(&mut self, index: u8, buffers: usize) -> Result<(), String> {
        if self.rails.get(index).is_some() {
            return Ok(());
        }
        let name = &self.ports[usize::from(index)].device;
        match discover::open_devices(self.library, name) {
            (devices, reasons) if devices.is_empty() => Err(reasons.join("; ")),
            (devices, _) => self.add_rail(index, devices, buffers),
        }
    }

    /// A description of the port, and of any limit that slows it.
    pub fn condition(&self, settings: &Settings) -> (String, Option<String>) {
        let mut text = self.ports[usize::from(self.home)].describe();
        if let Some(partner) = self.partner_of(self.home) {
            let name = &self.ports[usize::from(partner)].name;
            text += &format!("; long messages also by {name}");
        }
        let limitation = || self.rails.get(self.home)?.rcache.limitation();
        (
            text,
            sizes::shortage(settings.verbs_buffers).or_else(limitation),
        )
    }

    /// The port that shares long messages with another.
    fn partner_of(&self, index: u8) -> Option<u8> {
        let partner = port::partner(&self.ports, index.into())?;
        (self.settings.verbs_rails > 1).then_some(partner as u8)
    }

    /// What a sleeper waits on.
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 1] {
        [self.events.as_fd()]
    }

    /// A count that changes whenever a frame or a transfer moves on a link.
    pub fn activity(&self, link: Link) -> u64 {
        self.links.0.get(link).map_or(0, |it| it.activity)
    }
}
