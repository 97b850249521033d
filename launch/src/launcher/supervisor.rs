//! The launcher's loop: it sleeps until something happens, and decides when and how the job ends.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use libc::{SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::stdio::{stderr, stdout};

use super::LaunchError;
use super::channel::Message;
use super::failure::{Failure, Verdict};
use super::keeper::Keeper;
use super::output::{self, Relay, Relayed};
use super::plan::Plan;
use super::ranks::{Ranks, Topic};
use super::signals::{self, Caught, Signals};

/// From a failure to SIGTERM. Rank 0 is often still printing why the others gave up.
const TERM_DELAY: Duration = Duration::from_millis(200);
/// From a failure to SIGKILL.
const KILL_DELAY: Duration = Duration::from_millis(400);
/// From the user's signal to SIGKILL, for programs that tidy up.
const SIGNAL_GRACE: Duration = Duration::from_secs(1);
/// From that SIGKILL to giving up on output that nobody reads.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// Why a job ends before its time.
enum Reason {
    Failure(Verdict),
    Signal(i32),
    Output(io::Error),
    KeeperLost,
}

impl Reason {
    fn status(&self) -> ExitStatus {
        let code = |code: u8| ExitStatus::from_raw(i32::from(code) << 8);
        match self {
            Reason::Failure(verdict) => code(verdict.failure.status()),
            Reason::Signal(signal) => ExitStatus::from_raw(*signal),
            Reason::Output(_) | Reason::KeeperLost => code(1),
        }
    }

    fn message(&self) -> Option<String> {
        Some(match self {
            Reason::Failure(verdict) => verdict.failure.to_string(),
            // `| head` is no news.
            Reason::Signal(SIGPIPE) => return None,
            Reason::Signal(signal) => format!("ended the job on {}", signals::describe(*signal)),
            Reason::Output(error) => format!("cannot write the job's output: {error}"),
            Reason::KeeperLost => "the ranks' parent process, job-keeper, was killed".into(),
        })
    }
}

#[derive(Clone, Copy)]
enum Event {
    Signal,
    Keeper,
    Relay(usize),
    Rank(Topic),
}

struct Supervisor {
    keeper: Keeper,
    /// Whether the keeper lives, which it does while any process of the job does.
    kept: bool,
    ranks: Ranks,
    /// The first serves standard error.
    relays: [Option<Relay>; 2],
    relays_told: bool,
    /// The pipes of relays that have failed.
    stopped_pipes: Vec<Option<OwnedFd>>,
    abandoned: Option<usize>,
    reason: Option<Reason>,
    reason_told: bool,
    term_at: Option<Instant>,
    kill_at: Option<Instant>,
    give_up_at: Option<Instant>,
    /// Last, so that signals stay blocked until the keeper has gone.
    signals: Signals,
}

pub(super) fn run(plan: &Plan) -> Result<ExitStatus, LaunchError> {
    let signals = Signals::take().map_err(LaunchError::system)?;
    let keeper = Keeper::start(plan, signals.earlier).map_err(LaunchError::system)?;
    // After the fork, so that the ranks have the user's own limit.
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|soft| soft / 2 < plan.files) {
        limit.current = limit.maximum;
        setrlimit(Resource::Nofile, limit).map_err(LaunchError::system)?;
    }
    let mut supervisor = Supervisor {
        keeper,
        kept: true,
        ranks: Ranks::new(&plan.appnums),
        relays: [None, None],
        relays_told: false,
        stopped_pipes: Vec::new(),
        abandoned: None,
        reason: None,
        reason_told: false,
        term_at: None,
        kill_at: None,
        give_up_at: None,
        signals,
    };
    supervisor.start(plan)?;
    supervisor.supervise().map_err(LaunchError::system)?;
    Ok(supervisor.conclude())
}

impl Supervisor {
    fn start(&mut self, plan: &Plan) -> Result<(), LaunchError> {
        let (mut outputs, mut errors) = (Vec::new(), Vec::new());
        for rank in 0..plan.size() {
            match self.keeper.channel.receive().map_err(LaunchError::system)? {
                Some((Message::Started { pid }, files)) => {
                    let mut files = files.into_iter();
                    let socket = files.next().expect("the keeper sends the socket first");
                    self.ranks.add(pid, socket);
                    outputs.extend(files.next());
                    errors.extend(files.next());
                }
                Some((Message::Refused { errno }, _)) => {
                    let error = io::Error::from_raw_os_error(errno);
                    return Err(plan.executable(rank).refused(rank, error));
                }
                _ => {
                    self.keeper_ended(true);
                    break;
                }
            }
            self.take_signals(Instant::now());
            if self.reason.is_some() && rank + 1 < plan.size() {
                self.kill();
            }
        }
        let relay = |to, pipes| Relay::start(to, pipes, plan.label).map_err(LaunchError::system);
        self.relays = match plan.merged {
            true => [Some(relay(stdout(), outputs)?), None],
            false => [relay(stderr(), errors)?, relay(stdout(), outputs)?].map(Some),
        };
        Ok(())
    }

    fn supervise(&mut self) -> io::Result<()> {
        loop {
            let over = !self.kept || (self.reason.is_none() && !self.ranks.any_running());
            if over && !self.relays_told {
                self.finish_relays();
            }
            let delivered = self.relays.iter().all(Option::is_none);
            if over && (delivered || take_if_due(&mut self.give_up_at, Instant::now())) {
                return Ok(());
            }

            let events = self.wait(over)?;
            let now = Instant::now();
            for event in events {
                match event {
                    Event::Signal => self.take_signals(now),
                    Event::Keeper => self.hear_keeper(now)?,
                    Event::Relay(index) => self.relay_ended(index, now),
                    Event::Rank(topic) => self.ranks.attend(topic, now),
                }
            }
            for failure in self.ranks.failures(now) {
                self.fail(failure, now);
            }
            if take_if_due(&mut self.term_at, now) {
                self.order(Message::SignalAll(SIGTERM));
            }
            if take_if_due(&mut self.kill_at, now) {
                self.kill();
            }
        }
    }

    fn wait(&self, over: bool) -> io::Result<Vec<Event>> {
        let mut own = vec![(Event::Signal, self.signals.file.as_fd())];
        if self.kept {
            own.push((Event::Keeper, self.keeper.channel.as_fd()));
        }
        for (index, relay) in self.relays.iter().enumerate() {
            own.extend(relay.iter().map(|it| (Event::Relay(index), it.as_fd())));
        }
        let own = own.into_iter();
        let own = own.map(|(event, file)| (event, PollFd::from_borrowed_fd(file, PollFlags::IN)));
        let ranks = self.ranks.interests();
        let ranks = ranks.map(|(topic, file)| (Event::Rank(topic), file));
        let (events, mut files): (Vec<_>, Vec<_>) = own.chain(ranks).unzip();

        let give_up_at = self.give_up_at.filter(|_| over);
        let deadlines = [self.term_at, self.kill_at, give_up_at];
        let deadline = deadlines.into_iter().flatten().chain(self.ranks.deadline());
        let left = |at: Instant| Timespec::try_from(at.duration_since(Instant::now())).ok();
        let timeout = deadline.min().and_then(left);
        retry_on_intr(|| poll(&mut files, timeout.as_ref()))?;
        let ready = events.into_iter().zip(files);
        let ready = ready.filter(|(_, file)| !file.revents().is_empty());
        Ok(ready.map(|(event, _)| event).collect())
    }

    fn hear_keeper(&mut self, now: Instant) -> io::Result<()> {
        match self.keeper.channel.receive()? {
            Some((Message::Ended { rank, status }, _)) => {
                self.ranks.ended(rank, ExitStatus::from_raw(status), now);
            }
            Some(_) => {}
            None => self.keeper_ended(self.ranks.any_running()),
        }
        Ok(())
    }

    fn keeper_ended(&mut self, early: bool) {
        self.kept = false;
        if early {
            self.reason.get_or_insert(Reason::KeeperLost);
        }
    }

    fn fail(&mut self, failure: Failure, now: Instant) {
        // Ctrl-C kills ranks too, and they are not to blame.
        self.take_signals(now);
        match &mut self.reason {
            Some(Reason::Failure(verdict)) => verdict.consider(failure, now),
            Some(_) => {}
            None => self.end(Reason::Failure(Verdict::new(failure, now)), TERM_DELAY, now),
        }
    }

    fn end(&mut self, reason: Reason, term_delay: Duration, now: Instant) {
        self.reason = Some(reason);
        self.term_at = Some(now + term_delay);
        self.kill_at = Some(now + KILL_DELAY);
    }

    fn take_signals(&mut self, now: Instant) {
        while let Some(Caught { number, typed }) = self.signals.next() {
            if matches!(number, SIGUSR1 | SIGUSR2) {
                self.order(Message::SignalRanks(number));
            } else if self.reason.is_none() {
                self.reason = Some(Reason::Signal(number));
                self.kill_at = Some(now + SIGNAL_GRACE);
                self.give_up_at = Some(now + SIGNAL_GRACE + LAST_WORDS);
                if !typed {
                    self.order(Message::SignalAll(number));
                }
            } else {
                // A second Ctrl-C is impatience, but `timeout` sends its one signal twice.
                if typed {
                    self.kill();
                }
                self.give_up_at.get_or_insert(now + LAST_WORDS);
            }
        }
    }

    fn relay_ended(&mut self, index: usize, now: Instant) {
        match self.relays[index].take().map(Relay::join) {
            None | Some(Relayed::Everything) => {}
            Some(Relayed::Abandoned { rank }) => self.abandoned = Some(rank),
            Some(Relayed::Failed(error, pipes)) => {
                self.stopped_pipes.extend(pipes);
                if self.reason.is_none() {
                    let reason = match error.kind() {
                        io::ErrorKind::BrokenPipe => Reason::Signal(SIGPIPE),
                        _ => Reason::Output(error),
                    };
                    self.end(reason, Duration::ZERO, now);
                }
            }
        }
    }

    fn order(&self, order: Message) {
        // If the keeper has gone, its channel says so next.
        let _ = self.keeper.channel.send(order, &[]);
    }

    fn kill(&mut self) {
        self.keeper.channel.hang_up();
    }

    fn finish_relays(&mut self) {
        self.relays_told = true;
        self.reason_told = self.reason.is_some() && self.relays[0].is_some();
        let mut message = self.reason.as_ref().and_then(Reason::message);
        for relay in &self.relays {
            let message = message.take();
            if let Some(relay) = relay {
                relay.finish(message.as_deref());
            }
        }
    }

    fn conclude(self) -> ExitStatus {
        let Some(reason) = &self.reason else {
            self.order(Message::Release);
            if let Some(rank) = self.abandoned {
                output::say(&format!(
                    "warning: rank {rank} left a process running, whose further output is not \
                     shown; `wait` for it, or redirect its output"
                ));
            }
            return ExitStatus::default();
        };
        // While the first relay is stuck, so would this line be.
        if !self.reason_told
            && self.relays[0].is_none()
            && let Some(message) = reason.message()
        {
            output::say(&message);
        }
        reason.status()
    }
}

fn take_if_due(deadline: &mut Option<Instant>, now: Instant) -> bool {
    deadline.take_if(|at| *at <= now).is_some()
}
