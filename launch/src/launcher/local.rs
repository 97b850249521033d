//! The ranks on this host: their keeper, and their PMI server.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};

use super::LaunchError;
use super::channel::Message;
use super::crew::{Crew, Order, Trouble};
use super::keeper::{InputPipe, Keeper};
use super::overtime::{self, Answers};
use super::plan::{self, Plan};
use super::ranks::{self, Ranks};
use super::signals::Mask;

#[derive(Clone, Copy)]
pub(super) enum Topic {
    Keeper,
    Rank(ranks::Topic),
}

pub(super) struct Local {
    keeper: Keeper,
    /// Whether the keeper lives, which it does while any process of the job does.
    kept: bool,
    /// The keeper went before the ranks, and that has not been reported.
    lost: bool,
    pub ranks: Ranks,
    answers: Answers,
}

impl Local {
    /// Begins to start the ranks, with the signal mask `mask`. Each must then be admitted.
    pub(super) fn start(plan: &Plan, mask: Mask, input: &mut InputPipe) -> io::Result<Local> {
        let keeper = Keeper::start(plan, mask, input)?;
        // After the fork, so that the ranks have the user's own limit.
        plan::allow_files(plan.files)?;
        Ok(Local {
            keeper,
            kept: true,
            lost: false,
            ranks: Ranks::new(&plan.share),
            answers: Answers::default(),
        })
    }

    /// Waits for the plan's next rank. Returns its pipes for output and, unless that is the same,
    /// for errors; or none if no more ranks will come.
    pub(super) fn admit(&mut self, plan: &Plan) -> Result<Vec<OwnedFd>, LaunchError> {
        match self.keeper.channel.receive().map_err(LaunchError::system)? {
            Some((Message::Started { pid }, mut files)) => {
                let executable = &plan.executable(self.ranks.count()).path;
                self.ranks.add(pid, executable, files.remove(0));
                Ok(files)
            }
            Some((Message::Refused { errno }, _)) => {
                let index = self.ranks.count();
                let error = io::Error::from_raw_os_error(errno);
                Err(plan
                    .executable(index)
                    .refused(plan.share.ranks[index].rank, error))
            }
            _ => {
                (self.kept, self.lost) = (false, true);
                Ok(Vec::new())
            }
        }
    }

    fn hear_keeper(&mut self, now: Instant) -> io::Result<()> {
        match self.keeper.channel.receive()? {
            Some((Message::Ended { rank, status }, _)) => {
                self.ranks.ended(rank, ExitStatus::from_raw(status), now);
            }
            Some(_) => {}
            None => (self.kept, self.lost) = (false, self.ranks.any_running()),
        }
        Ok(())
    }
}

impl Crew for Local {
    type Topic = Topic;
    const HEARS_KEYBOARD: bool = true;

    fn interests(&self) -> Vec<(Topic, PollFd<'_>)> {
        let keeper = PollFd::new(&self.keeper.channel, PollFlags::IN);
        let keeper = self.kept.then_some((Topic::Keeper, keeper));
        let ranks = self.ranks.interests();
        let ranks = ranks.map(|(topic, file)| (Topic::Rank(topic), file));
        keeper.into_iter().chain(ranks).collect()
    }

    fn deadline(&self) -> Option<Instant> {
        self.lost.then(Instant::now).or(self.ranks.deadline())
    }

    fn attend(&mut self, topic: Topic, now: Instant) -> io::Result<()> {
        match topic {
            Topic::Keeper => self.hear_keeper(now)?,
            Topic::Rank(topic) => self.ranks.attend(topic, now),
        }
        Ok(())
    }

    fn troubles(&mut self, now: Instant) -> Vec<Trouble> {
        let lost = || Trouble::Lost("the ranks' parent process, job-keeper, was killed".into());
        let lost = std::mem::take(&mut self.lost).then(lost);
        let failures = self.ranks.failures(now).into_iter().map(Trouble::Failed);
        lost.into_iter().chain(failures).collect()
    }

    fn order(&mut self, order: Order) {
        let message = match order {
            Order::SignalRanks(signal) => Message::SignalRanks(signal),
            Order::SignalAll(signal) => Message::SignalAll(signal),
            Order::Release => Message::Release,
            Order::Kill => return self.keeper.channel.hang_up(),
        };
        // If the keeper has gone, its channel says so next.
        let _ = self.keeper.channel.send(message, &[]);
    }

    fn ask(&mut self) {
        self.answers.ranks = overtime::look_here();
    }

    fn answers(&mut self) -> &mut Answers {
        &mut self.answers
    }

    fn any_running(&self) -> bool {
        self.ranks.any_running() || self.lost
    }

    fn is_gone(&self) -> bool {
        !self.kept && !self.lost
    }
}
