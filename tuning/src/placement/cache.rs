//! hwloc's answer, kept in `XDG_RUNTIME_DIR`. hwloc reads a dozen files for each CPU, which takes
//! longer than all the rest of a job's start.

use std::path::PathBuf;
use std::{env, fs, process};

use super::Cpu;

pub(super) struct Cache {
    file: PathBuf,
    /// The first line, which names the format and all that the answer depends on.
    heading: String,
}

impl Cache {
    /// There is none while a variable of hwloc's may change its answer.
    pub fn of_this_user() -> Option<Cache> {
        if env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"HWLOC_")) {
            return None;
        }
        let folder = PathBuf::from(env::var_os("XDG_RUNTIME_DIR")?);
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let online = fs::read_to_string("/sys/devices/system/cpu/online").ok()?;
        folder.is_absolute().then(|| Cache {
            file: folder.join("ringway-topology"),
            heading: format!("1 {} {}\n", boot.trim(), online.trim()),
        })
    }

    pub fn read(&self) -> Option<Vec<Cpu>> {
        let cpu = |line: &str| {
            let numbers = Vec::from_iter(line.split(' ').map(|it| it.parse().ok()));
            let ([number, speed], within) = numbers.split_first_chunk()?;
            Some(Cpu {
                number: (*number)?,
                speed: (*speed)?,
                within: within.try_into().ok()?,
            })
        };
        let text = fs::read_to_string(&self.file).ok()?;
        text.strip_prefix(&self.heading)?.lines().map(cpu).collect()
    }

    /// A failure costs only time.
    pub fn write(&self, cpus: &[Cpu]) {
        let mut text = self.heading.clone();
        for cpu in cpus {
            let within = cpu
                .within
                .map(|id| id.map_or("-".into(), |id| id.to_string()));
            text += &format!("{} {} {}\n", cpu.number, cpu.speed, within.join(" "));
        }
        // Written aside, so that another launcher never reads half of it.
        let aside = self.file.with_extension(process::id().to_string());
        if (fs::write(&aside, text).and_then(|()| fs::rename(&aside, &self.file))).is_err() {
            let _ = fs::remove_file(aside);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_back_what_it_was_given_until_the_machine_changes() {
        let folder = tempfile::tempdir().unwrap();
        let cache = |heading: &str| Cache {
            file: folder.path().join("topology"),
            heading: heading.into(),
        };
        let cpus = crate::placement::hwloc::discover(Some(c"package:2 core:2 pu:2"))
            .unwrap()
            .0;
        assert_eq!(cache("0-7\n").read(), None);
        cache("0-7\n").write(&cpus);
        assert_eq!(cache("0-7\n").read(), Some(cpus));
        assert_eq!(cache("0-3\n").read(), None);
        fs::write(folder.path().join("topology"), "0-7\n0 0 1\n").unwrap();
        assert_eq!(cache("0-7\n").read(), None);
    }
}
