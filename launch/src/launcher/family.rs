//! Finding the processes that descend from this one.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rustix::process::{Pid, getpid};

/// A snapshot of who is whose child.
pub(super) struct Family(HashMap<Pid, Vec<Pid>>);

impl Family {
    /// Empty if `/proc` is missing, or numbers the processes of another namespace.
    pub(super) fn now() -> Family {
        let mut children = HashMap::<_, Vec<_>>::new();
        let number = |text: &str| Pid::from_raw(text.parse().ok()?);
        let pid_of = |path: &Path| number(path.file_name()?.to_str()?);
        let parent_of = |path: &Path| {
            let stat = fs::read(path.join("stat")).ok()?;
            // The name before the last bracket may hold anything.
            let fields = stat.rsplit(|&byte| byte == b')').next()?;
            number(str::from_utf8(fields).ok()?.split_whitespace().nth(1)?)
        };
        if fs::read_link("/proc/self").is_ok_and(|link| pid_of(&link) == Some(getpid())) {
            for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
                let path = entry.path();
                if let Some(pid) = pid_of(&path)
                    && let Some(parent) = parent_of(&path)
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
