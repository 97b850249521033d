//! Following each rank, by its PMI requests and its end, to notice when it fails.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::connection::{Connection, Received};
use super::failure::{Cause, Failure};
use super::family;
use super::mpir::{self, Process};
use super::server::{BARRIER_OUT, Barrier, Puts, Response, Server};
use super::share::Share;
use crate::pmi::{HELD, LONGEST_LINE};

/// How long a rank whose MPI program has gone gets to exit, since its status says more.
const STATUS_DELAY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Here,
    /// Its process lives, but its MPI program has gone. It counts as away from this time.
    Leaving(Instant),
    Away,
    /// Its failure has been reported.
    Failed,
}

struct Rank {
    pid: i32,
    connection: Option<Connection>,
    /// A handle on the MPI program, if the rank's own process is a wrapper around it.
    program: Option<OwnedFd>,
    presence: Presence,
}

/// What a descriptor's readiness is about.
#[derive(Clone, Copy)]
pub(super) enum Topic {
    Socket(usize),
    Program(usize),
}

/// This host's ranks, counted from 0.
pub(super) struct Ranks {
    /// Their numbers in the job.
    numbers: Vec<usize>,
    ranks: Vec<Rank>,
    server: Server,
    running: usize,
    failures: Vec<Failure>,
    /// In an agent, the processes that the launcher has yet to hear of.
    processes: Option<Vec<Process>>,
    /// Those of ranks that have aborted, and stay for a debugger to look at.
    held: Vec<Connection>,
}

impl Ranks {
    pub(super) fn new(share: &Share) -> Ranks {
        Ranks {
            numbers: share.ranks.iter().map(|seat| seat.rank).collect(),
            ranks: Vec::new(),
            server: Server::new(share),
            running: 0,
            failures: Vec::new(),
            processes: share.by_agent.then(Vec::new),
            held: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, pid: i32, executable: &Path, socket: OwnedFd) {
        let executable = path::absolute(executable).unwrap_or_else(|_| executable.into());
        self.announce(self.count(), pid, executable);
        self.running += 1;
        self.ranks.push(Rank {
            pid,
            connection: Some(Connection::new(socket)),
            program: None,
            presence: Presence::Here,
        });
    }

    /// How many have been added.
    pub(super) fn count(&self) -> usize {
        self.ranks.len()
    }

    fn announce(&mut self, rank: usize, pid: i32, executable: PathBuf) {
        let process = Process {
            rank: self.numbers[rank],
            pid,
            executable: executable.into(),
        };
        match &mut self.processes {
            Some(processes) => processes.push(process),
            None => mpir::note(None, &process),
        }
    }

    pub(super) fn process_news(&mut self) -> Vec<Process> {
        self.processes.as_mut().map_or(Vec::new(), std::mem::take)
    }

    pub(super) fn barrier_news(&mut self) -> Vec<Barrier> {
        std::mem::take(&mut self.server.news)
    }

    /// Notes that ranks on some host wait in a barrier.
    pub(super) fn barrier_begun(&mut self) {
        self.server.barrier_begun = true;
    }

    pub(super) fn barrier_over(&mut self, puts: Puts) {
        self.server.end_barrier(puts);
        self.tell_all(BARRIER_OUT);
    }

    fn tell_all(&mut self, reply: &str) {
        for connection in self.ranks.iter_mut().flat_map(|it| &mut it.connection) {
            connection.queue(reply);
            connection.flush();
        }
    }

    pub(super) fn any_running(&self) -> bool {
        self.running > 0
    }

    pub(super) fn interests(&self) -> impl Iterator<Item = (Topic, PollFd<'_>)> {
        self.ranks.iter().enumerate().flat_map(|(index, rank)| {
            let socket = rank.connection.iter();
            let socket = socket.map(move |it| (Topic::Socket(index), it.interest()));
            let program = rank.program.iter().map(|it| PollFd::new(it, PollFlags::IN));
            socket.chain(program.map(move |it| (Topic::Program(index), it)))
        })
    }

    /// When to call [`Ranks::failures`] even if nothing happens.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let due = |rank: &Rank| match rank.presence {
            Presence::Leaving(at) => Some(at),
            _ => None,
        };
        self.ranks.iter().filter_map(due).min()
    }

    pub(super) fn attend(&mut self, topic: Topic, now: Instant) {
        match topic {
            Topic::Socket(rank) => drop(self.serve(rank, now)),
            Topic::Program(rank) => self.program_ended(rank, now),
        }
    }

    pub(super) fn ended(&mut self, rank: usize, status: ExitStatus, now: Instant) {
        self.running -= 1;
        // An abort, or a finalize, may still be in the socket. The bound is for a flood from a
        // process that the rank left behind.
        for _ in 0..1000 {
            if !self.serve(rank, now) {
                break;
            }
        }
        match (status.code(), status.signal()) {
            (_, Some(signal)) => self.fail(rank, Cause::Killed(signal)),
            (Some(code @ 1..), _) => self.fail(rank, Cause::Exited(code as u8)),
            _ if self.ranks[rank].presence == Presence::Failed => {}
            _ => self.ranks[rank].presence = Presence::Away,
        }
    }

    /// The failures since the last call. Each rank fails once at most.
    pub(super) fn failures(&mut self, now: Instant) -> Vec<Failure> {
        for rank in 0..self.ranks.len() {
            let presence = &mut self.ranks[rank].presence;
            if matches!(*presence, Presence::Leaving(at) if at <= now) {
                *presence = Presence::Away;
            }
            if *presence == Presence::Away {
                if self.server.has_joined(rank) {
                    self.fail(rank, Cause::SkippedFinalize);
                } else if self.server.awaits(rank) {
                    self.fail(rank, Cause::NeverCame);
                }
            }
        }
        std::mem::take(&mut self.failures)
    }

    /// Returns whether there may be more to read.
    fn serve(&mut self, rank: usize, now: Instant) -> bool {
        let connection = self.ranks[rank].connection.as_mut();
        match connection.map_or(Received::Nothing, Connection::receive) {
            Received::Nothing => {}
            Received::Closed => {
                self.ranks[rank].connection = None;
                self.leaving(rank, now);
            }
            Received::TooLong => {
                let what = format!("it sent a line of more than {LONGEST_LINE} bytes");
                self.fail(rank, Cause::Nonsense(what));
            }
            Received::Lines(lines, sender) => {
                for line in lines.lines() {
                    self.answer(rank, line, sender, now);
                }
                let connection = self.ranks[rank].connection.as_mut();
                return connection.map(Connection::flush).is_some();
            }
        }
        false
    }

    fn answer(&mut self, rank: usize, line: &str, sender: Option<Pid>, now: Instant) {
        let reply = match self.server.request(rank, line) {
            Response::Nothing => return,
            Response::Failed(cause) => return self.fail(rank, cause),
            Response::ToAll(reply) => {
                mpir::all_wait();
                return self.tell_all(reply);
            }
            Response::Welcome(reply) => {
                self.follow(rank, sender, now);
                reply
            }
            Response::Reply(reply) => reply,
        };
        if !self.server.has_joined(rank) {
            self.ranks[rank].program = None;
        }
        if let Some(connection) = &mut self.ranks[rank].connection {
            connection.queue(&reply);
        }
    }

    /// A wrapper keeps the socket open, and may carry on, after its MPI program has crashed.
    fn follow(&mut self, rank: usize, program: Option<Pid>, now: Instant) {
        if let Some((pid, file)) = program.and_then(|it| Some((it, family::executable(it)?))) {
            self.announce(rank, pid.as_raw_pid(), file);
        }
        let wrapped = program.filter(|pid| pid.as_raw_pid() != self.ranks[rank].pid);
        match wrapped.map(|pid| pidfd_open(pid, PidfdFlags::empty())) {
            Some(Ok(handle)) => self.ranks[rank].program = Some(handle),
            Some(Err(Errno::SRCH)) => self.leaving(rank, now),
            // Before Linux 5.3, such a crash is noticed when the wrapper ends.
            Some(Err(_)) | None => {}
        }
    }

    fn program_ended(&mut self, rank: usize, now: Instant) {
        if self.ranks[rank].program.take().is_some() {
            self.leaving(rank, now);
        }
    }

    fn leaving(&mut self, rank: usize, now: Instant) {
        let presence = &mut self.ranks[rank].presence;
        if *presence == Presence::Here {
            *presence = Presence::Leaving(now + STATUS_DELAY);
        }
    }

    fn fail(&mut self, rank: usize, cause: Cause) {
        // An aborting rank exits when its socket closes.
        if let Some(mut connection) = self.ranks[rank].connection.take()
            && matches!(cause, Cause::Aborted { .. })
            && mpir::is_debugged()
        {
            connection.queue(HELD);
            connection.flush();
            self.held.push(connection);
        }
        if std::mem::replace(&mut self.ranks[rank].presence, Presence::Failed) != Presence::Failed {
            let (rank, host) = (self.numbers[rank], None);
            self.failures.push(Failure { rank, host, cause });
        }
    }
}
