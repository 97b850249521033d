//! A rank's membership of its job, in the steps that the Rust and the C API share.

use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use ringway::layer::Layer;
use ringway::raw::{reserve_standard_descriptors, spans_network_namespaces};
use ringway::{Device, Error, Peer, Prepared};
use ringway_collectives::{Directory, Domain, Found, HostOf, Members, Peers};
use ringway_launch::{Job, JoinError, Published};

use crate::Team;
use crate::card::{Card, new_domain};
use crate::forming::{JOB, LEAVING, members, short_lived};
use crate::state::{State, abort_on_panic};

/// The status with which a job ends if a rank's card cannot be had.
const FAILED: i32 = 1;

/// The connection to the launcher, until the rank has finished. Any thread may abort through it.
#[derive(Clone)]
pub struct Member(Arc<Mutex<Option<Job>>>);

fn of_launcher(error: JoinError) -> Error {
    Error::Unreachable(error.to_string())
}

impl Member {
    /// Joins the job, and says what the launcher knows of it to the device that is yet to open.
    pub fn join(prepared: Prepared) -> Result<(Member, Prepared), Error> {
        let _reserved = reserve_standard_descriptors();
        let job = Job::join().map_err(of_launcher)?;
        let mut prepared = prepared.across_hosts(job.spans_hosts());
        if let Some(pid) = job.launcher_pid() {
            prepared = prepared.launched_by(pid);
        }
        Ok((Member(Arc::new(Mutex::new(Some(job)))), prepared))
    }

    /// `work` must not make progress, which may fetch a card.
    fn job<T>(&self, work: impl FnOnce(&mut Job) -> T) -> T {
        let mut job = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        work(job.as_mut().expect("the rank has not finished"))
    }

    /// Publishes the card of a device that has just opened, waits for the other ranks, and gives their
    /// team. A large job fetches only this host's cards now, and the others at first use.
    pub fn meet<'device>(&self, device: &'device Device) -> Result<Team<'device>, Error> {
        // SAFETY: the result borrows the device, and owns all that is given this reference.
        let device: &'static Device = unsafe { &*std::ptr::from_ref(device) };
        let (rank, size) = self.job(|job| (job.rank(), job.size()));
        let prefetch = Layer(device).settings().launch_prefetch;
        let (own, is_small) = (Card::own(device, rank, prefetch), size <= prefetch as usize);
        let met = self.job(|job| {
            let published = job.publish(bytemuck::bytes_of(&own))?;
            job.enter_meeting(is_small)?;
            while !job.await_barrier()? {}
            let cards = job.end_meeting(&published, is_small)?;
            Ok((published, cards, job.cpu_shortage()))
        });
        let (published, cards, shortage) = met.map_err(of_launcher)?;
        device.raw().set_cpu_shortage(shortage);

        let (found, domain) = (Found::new(size), new_domain(device));
        let directory = Cards {
            member: self.clone(),
            published,
            device,
            domain: domain.clone(),
            found: found.clone(),
            own,
        };
        let cards = cards
            .iter()
            .map(|(rank, it)| directory.add(*rank, it)?.address());
        let addresses = cards.collect::<Result<Vec<_>, _>>()?;
        // On one host, every rank has every address. Across hosts, namespaces count as hosts.
        if !self.job(|job| job.spans_hosts()) && spans_network_namespaces(&addresses) {
            // A first send finds its receiver's sockets only once the receiver has added its peers.
            self.job(|job| job.barrier(|| ())).map_err(of_launcher)?;
        }
        let peers = match addresses.len() == size {
            true => (0..size).filter_map(|rank| found.get(rank)).collect(),
            false => Peers::strided(size, (found, 0, 1), directory),
        };
        let members = Members {
            hosts: (!is_small).then(|| self.hosts(size)).flatten(),
            ..members(&peers, rank)
        };
        Ok(Team::of(State::new(device, domain, members, JOB)))
    }

    /// Where the launcher put the ranks, if that is on several hosts. All ranks get the same answer.
    fn hosts(&self, size: usize) -> Option<HostOf> {
        let mapping = self.job(Job::take_mapping)?;
        let spans_hosts = (1..size).any(|rank| mapping.host_of(rank) != mapping.host_of(0));
        spans_hosts.then(|| Rc::new(move |rank| Some(mapping.host_of(rank) as u64)) as HostOf)
    }

    /// Serves the other ranks until each has come here too, or is lost. `team` is the job's.
    pub fn part(&self, team: &Team) {
        let state = team.state();
        state.close();
        let (rank, size) = (state.rank, state.peers.len());
        // The barrier's cards are fetched first, while every host's launcher is still there.
        let distances = (0..).map(|level| 1 << level).take_while(|&it| it < size);
        let ranks = distances.flat_map(|it| [(rank + it) % size, (rank + size - it) % size]);
        state.peers.fetch(ranks);
        // SAFETY: the short-lived team is dropped below, while `team` borrows the device.
        let device: &'static Device = unsafe { &*std::ptr::from_ref(state.device()) };
        let last = short_lived(device, members(&state.peers, rank), LEAVING);
        // No rank needs a lost one any more, and the launcher reports its end.
        drop(abort_on_panic(|| last.barrier()));
    }

    /// Tells the launcher that this rank ends normally. Its team and its device are gone.
    pub fn finish(self) -> Result<(), Error> {
        let job = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        job.map_or(Ok(()), Job::finish).map_err(of_launcher)
    }

    /// Ends the whole job, and shows the user `message`. The rank must not have finished.
    pub fn abort(&self, status: i32, message: &str) -> ! {
        self.job(|job| job.abort(status, message))
    }
}

/// The cards of a job's ranks.
struct Cards {
    member: Member,
    published: Published,
    device: &'static Device,
    domain: Rc<Domain>,
    found: Rc<Found>,
    own: Card,
}

impl Cards {
    fn add(&self, rank: usize, card: &[u8]) -> Result<Card, Error> {
        let card = Card::decode(rank, card)?;
        card.check_settings(rank, &self.own)?;
        self.found
            .insert(rank, card.add(self.device, &self.domain)?);
        Ok(card)
    }
}

impl Directory for Cards {
    fn known(&self, rank: usize) -> Option<Peer> {
        self.found.get(rank)
    }

    /// A failure is one that would have failed the join, and may come in the middle of a collective.
    fn fetch(&self, ranks: &[usize]) {
        let cards = self.member.job(|job| job.fetch(&self.published, ranks));
        let added = cards.map_err(of_launcher).and_then(|cards| {
            (ranks.iter().zip(cards)).try_for_each(|(&rank, card)| self.add(rank, &card).map(drop))
        });
        if let Err(error) = added {
            let others = if ranks.len() > 1 { " or another" } else { "" };
            let message = format!("cannot reach rank {}{others}: {error}", ranks[0]);
            self.member.abort(FAILED, &message)
        }
    }
}
