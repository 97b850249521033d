//! Which CPUs a job may use, and which of them each rank gets.

mod quota;

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity};

/// The CPUs of each of `ranks` ranks, out of those that the calling thread may use.
///
/// Ranks get even runs of whole cores while there are enough cores, and then of hardware threads.
/// When they outnumber even those, each gets one CPU, which it shares with its neighbours in rank.
/// Fails on a machine with more than 1,024 CPUs.
pub fn share(ranks: usize) -> io::Result<Vec<Vec<usize>>> {
    let cores = cores(Path::new("/sys/devices/system/cpu"), &allowed(None)?);
    Ok(deal(&cores, ranks))
}

/// How many CPUs a process can keep busy: its affinity, capped by its cgroup's quota, and at least
/// one. `None`, or a process that cannot be seen from here, means the caller.
pub fn usable_cpus(pid: Option<u32>) -> usize {
    let pid = pid.and_then(|pid| Pid::from_raw(i32::try_from(pid).ok()?));
    let Ok(cpus) = allowed(pid) else {
        return match pid {
            Some(_) => usable_cpus(None),
            // The kernel's mask is wider than a `CpuSet`.
            None => CpuSet::MAX_CPU,
        };
    };
    let process = pid.map_or("self".into(), |pid| pid.as_raw_nonzero().to_string());
    let groups = fs::read_to_string(format!("/proc/{process}/cgroup")).unwrap_or_default();
    let quota = quota::whole_cpus(Path::new("/sys/fs/cgroup"), &groups);
    cpus.len().min(quota.unwrap_or(usize::MAX)).max(1)
}

fn allowed(pid: Option<Pid>) -> io::Result<Vec<usize>> {
    let set = sched_getaffinity(pid)?;
    Ok((0..CpuSet::MAX_CPU)
        .filter(|&cpu| set.is_set(cpu))
        .collect())
}

/// Groups CPUs by core, in order of package. Without sysfs, each CPU counts as a core.
fn cores(sysfs: &Path, cpus: &[usize]) -> Vec<Vec<usize>> {
    let mut cores = BTreeMap::<_, Vec<usize>>::new();
    for &cpu in cpus {
        let first_number = |name: &str| {
            let text = fs::read_to_string(sysfs.join(format!("cpu{cpu}/topology/{name}"))).ok()?;
            text.trim().split([',', '-']).next()?.parse::<usize>().ok()
        };
        let core = first_number("thread_siblings_list").unwrap_or(cpu);
        let package = first_number("physical_package_id");
        cores.entry((package, core)).or_default().push(cpu);
    }
    cores.into_values().collect()
}

fn deal(cores: &[Vec<usize>], ranks: usize) -> Vec<Vec<usize>> {
    let threads = cores.concat();
    let part = |rank: usize, count: usize| rank * count / ranks..(rank + 1) * count / ranks;
    (0..ranks)
        .map(|rank| {
            let mut cpus = if ranks <= cores.len() {
                cores[part(rank, cores.len())].concat()
            } else if ranks <= threads.len() {
                threads[part(rank, threads.len())].to_vec()
            } else {
                vec![threads[part(rank, threads.len()).start]]
            };
            cpus.sort_unstable();
            cpus
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two packages with interleaved numbers, of two cores with two threads each.
    fn cores_of_a_server(allowed: &[usize]) -> Vec<Vec<usize>> {
        let sysfs = tempfile::tempdir().unwrap();
        for cpu in 0..8 {
            let folder = sysfs.path().join(format!("cpu{cpu}/topology"));
            fs::create_dir_all(&folder).unwrap();
            let siblings = format!("{},{}\n", cpu % 4, cpu % 4 + 4);
            fs::write(folder.join("thread_siblings_list"), siblings).unwrap();
            fs::write(folder.join("physical_package_id"), format!("{}\n", cpu % 2)).unwrap();
        }
        cores(sysfs.path(), allowed)
    }

    #[test]
    fn a_share_keeps_a_cores_threads_and_a_packages_cores_together() {
        let cores = cores_of_a_server(&[0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(deal(&cores, 1), [[0, 1, 2, 3, 4, 5, 6, 7]]);
        assert_eq!(deal(&cores, 2), [[0, 2, 4, 6], [1, 3, 5, 7]]);
        assert_eq!(deal(&cores, 3), [&[0, 4][..], &[2, 6], &[1, 3, 5, 7]]);
        assert_eq!(deal(&cores, 8).concat(), [0, 4, 2, 6, 1, 5, 3, 7]);
    }

    #[test]
    fn only_allowed_cpus_are_given_out() {
        assert_eq!(deal(&cores_of_a_server(&[1, 2, 5]), 2), [&[2][..], &[1, 5]]);
    }

    #[test]
    fn ranks_that_outnumber_the_cpus_get_one_each_in_even_blocks() {
        let cores = cores(Path::new("/no sysfs"), &[3, 9]);
        assert_eq!(deal(&cores, 8).concat(), [3, 3, 3, 3, 9, 9, 9, 9]);
        assert_eq!(deal(&cores, 3).concat(), [3, 3, 9]);
    }

    #[test]
    fn no_rank_is_left_without_a_cpu_and_no_cpu_without_a_rank() {
        let all = [0, 1, 2, 4, 5, 6, 7];
        let cores = cores_of_a_server(&all);
        for ranks in 1..40 {
            let shares = deal(&cores, ranks);
            assert!(shares.len() == ranks && shares.iter().all(|cpus| !cpus.is_empty()));
            let mut given = shares.concat();
            assert_eq!(given.len(), ranks.max(all.len()));
            given.sort_unstable();
            given.dedup();
            assert_eq!(given, all);
        }
    }

    #[test]
    fn a_pinned_thread_counts_its_own_cpu_and_still_sees_its_parents() {
        let parent = Some(std::process::id());
        let before = usable_cpus(parent);
        let pinned = std::thread::spawn(move || {
            let cpu = share(1).unwrap()[0][0];
            let mut one = CpuSet::new();
            one.set(cpu);
            rustix::thread::sched_setaffinity(None, &one).unwrap();
            assert_eq!(share(2).unwrap(), [[cpu], [cpu]]);
            [None, Some(u32::MAX), parent].map(usable_cpus)
        });
        assert_eq!(pinned.join().unwrap(), [1, 1, before]);
    }
}
