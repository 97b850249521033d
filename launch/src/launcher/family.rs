//! Finding the processes that descend from this one.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, getpid};

fn number(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

fn pid_of(path: &Path) -> Option<Pid> {
    number(path.file_name()?.to_str()?)
}

fn is_proc_ours() -> bool {
    fs::read_link("/proc/self").is_ok_and(|link| pid_of(&link) == Some(getpid()))
}

/// The file that a process runs, if `/proc` tells.
pub(super) fn executable(pid: Pid) -> Option<PathBuf> {
    let link = format!("/proc/{}/exe", pid.as_raw_pid());
    fs::read_link(link).ok().filter(|_| is_proc_ours())
}

/// From a process's folder in `/proc`: the letter that `ps` shows for it, and its parent.
pub(super) fn state_and_parent(process: &Path) -> Option<(char, Option<Pid>)> {
    let stat = fs::read(process.join("stat")).ok()?;
    // The name before the last bracket may hold anything.
    let fields = stat.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(fields).ok()?.split_whitespace();
    Some((fields.next()?.parse().ok()?, number(fields.next()?)))
}

/// A snapshot of who is whose child.
pub(super) struct Family(HashMap<Pid, Vec<Pid>>);

impl Family {
    /// Empty if `/proc` is missing, or numbers the processes of another namespace.
    pub(super) fn now() -> Family {
        let mut children = HashMap::<_, Vec<_>>::new();
        if is_proc_ours() {
            for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
                let path = entry.path();
                if let Some(pid) = pid_of(&path)
                    && let Some((_, Some(parent))) = state_and_parent(&path)
                {
                    children.entry(parent).or_default().push(pid);
                }
            }
        }
        Family(children)
    }

    pub(super) fn children(mut self) -> Vec<Pid> {
        self.0.remove(&getpid()).unwrap_or_default()
    }

    /// Parents come before their children.
    pub(super) fn descendants(mut self) -> Vec<Pid> {
        let mut found = vec![getpid()];
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            found.extend(self.0.remove(parent).unwrap_or_default());
            next += 1;
        }
        found.split_off(1)
    }
}
