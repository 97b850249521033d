//! The `auto` policy: sharing out CPUs evenly, along the machine's own lines.
//!
//! The CPUs stand in a row, with those that share anything side by side. The row is cut in two, and
//! each part again, until there is a part for each rank. A cut goes where the neighbours share the
//! least, unless that would leave some rank without room, or with half of its due or less.

use std::cmp::Reverse;

use super::{Cpu, Level, Request};

/// A core's weight, which its hardware threads divide, however many it has up to eight.
const CORE: usize = 840;

/// The CPUs of each rank, its fastest first.
pub(super) fn deal(cpus: &[Cpu], ranks: usize, request: &Request) -> Vec<Vec<Cpu>> {
    if ranks > cpus.len() {
        return crowd(cpus, ranks);
    }
    // A job moves at the pace of its slowest rank, so each gets some of the fastest cores.
    let row = fastest_first(cpus);
    let (fast, slow) = row.split_at(row.iter().take_while(|it| it.speed == row[0].speed).count());
    let cores = |cpus: &[Cpu]| cpus.chunk_by(Cpu::is_sibling).count();
    if slow.is_empty() || !is_one_node(cpus) || cores(fast) < ranks {
        return share(cpus, ranks, request);
    }
    let mut shares = share(fast, ranks, request);
    let plain = Request {
        threads: 1,
        progress_thread: false,
        ..request.clone()
    };
    // The ranks that have the fewest CPUs get the most of the rest.
    let mut extras = share(slow, ranks.min(cores(slow)), &plain);
    extras.sort_by_key(|extra| Reverse(extra.len()));
    let mut needy = Vec::from_iter(&mut shares);
    needy.sort_by_key(|share| share.len());
    for (share, extra) in needy.into_iter().zip(extras) {
        share.extend(extra);
    }
    let wanted = request.threads + usize::from(request.progress_thread);
    let room = |shares: &[Vec<Cpu>]| shares.iter().map(|it| it.len().min(wanted)).min();
    let regardless = share(cpus, ranks, request);
    match room(&shares) >= room(&regardless) {
        true => shares,
        false => regardless,
    }
}

fn is_one_node(cpus: &[Cpu]) -> bool {
    let node = |cpu: &Cpu| cpu.within(Level::Numa);
    cpus.iter().all(|cpu| node(cpu) == node(&cpus[0]))
}

/// Across NUMA nodes the order stays, since the nearness of memory counts for more than a faster clock.
pub(super) fn fastest_first(cpus: &[Cpu]) -> Vec<Cpu> {
    let mut row = cpus.to_vec();
    if is_one_node(cpus) {
        row.sort_by_key(|cpu| Reverse(cpu.speed));
    }
    row
}

/// More ranks than CPUs. They form the smallest groups that load every CPU alike, and the kernel
/// balances within each: 8 ranks on 4 CPUs are in pairs on one, and 6 are in threes on two.
fn crowd(cpus: &[Cpu], ranks: usize) -> Vec<Vec<Cpu>> {
    let divides =
        |groups: &usize| ranks.is_multiple_of(*groups) && cpus.len().is_multiple_of(*groups);
    let groups = (1..=cpus.len()).rfind(divides).unwrap_or(1);
    let each = cpus.len() / groups;
    let group = |rank: usize| cpus[rank * groups / ranks * each..][..each].to_vec();
    (0..ranks).map(group).collect()
}

/// For no more ranks than CPUs.
fn share(cpus: &[Cpu], ranks: usize, request: &Request) -> Vec<Vec<Cpu>> {
    let mut before = vec![0];
    for core in cpus.chunk_by(Cpu::is_sibling) {
        for _ in core {
            before.push(before[before.len() - 1] + CORE / core.len());
        }
    }
    let row = Row {
        cpus,
        due: before[cpus.len()] as f64 / ranks as f64,
        before,
        request,
    };
    let (mut shares, mut parts) = (
        Vec::new(),
        vec![Part {
            from: 0,
            to: cpus.len(),
            ranks,
        }],
    );
    while let Some(part) = parts.pop() {
        match row.best_cut(part) {
            Some([left, right]) => parts.extend([right, left]),
            None => shares.push(fastest_first(&cpus[part.from..part.to])),
        }
    }
    shares
}

/// A stretch of the row, for some of the ranks.
#[derive(Clone, Copy)]
struct Part {
    from: usize,
    to: usize,
    ranks: usize,
}

struct Row<'a> {
    cpus: &'a [Cpu],
    /// The weight of the CPUs before each.
    before: Vec<usize>,
    /// The weight of an even share.
    due: f64,
    request: &'a Request,
}

impl Row<'_> {
    fn weight(&self, part: Part) -> usize {
        self.before[part.to] - self.before[part.from]
    }

    fn each(&self, part: Part) -> f64 {
        self.weight(part) as f64 / part.ranks as f64
    }

    /// Whether its ranks can each have a core, and a core for each thread.
    fn room(&self, part: Part) -> [bool; 2] {
        [1, self.request.threads].map(|each| self.weight(part) / CORE >= each * part.ranks)
    }

    /// There is none for a part with one rank.
    fn best_cut(&self, whole: Part) -> Option<[Part; 2]> {
        let Part { from, to, ranks } = whole;
        // If the whole has a CPU for every thread, so must both halves.
        let threads = self.request.threads;
        let needs = [
            threads + usize::from(self.request.progress_thread),
            threads,
            1,
        ];
        let need = needs.into_iter().find(|need| need * ranks <= to - from)?;
        let cuts = (from + 1..to).flat_map(|at| {
            let fair = ranks * (self.before[at] - self.before[from]) / self.weight(whole);
            let fewest = ranks.saturating_sub((to - at) / need).max(1);
            let most = ((at - from) / need).min(ranks - 1);
            let lefts = [fair, fair + 1].into_iter().filter(move |_| fewest <= most);
            lefts.map(move |left| {
                let left = left.clamp(fewest, most);
                [(from, at, left), (at, to, ranks - left)].map(|(from, to, ranks)| Part {
                    from,
                    to,
                    ranks,
                })
            })
        });
        cuts.min_by_key(|&halves| self.faults(whole, halves))
    }

    /// What is wrong with a cut, the worst first.
    fn faults(&self, whole: Part, [left, right]: [Part; 2]) -> impl Ord + use<> {
        let (had, kept) = (self.room(whole), [self.room(left), self.room(right)]);
        let lost_room = (0..had.len()).filter(|&nth| had[nth] && !(kept[0][nth] && kept[1][nth]));
        let (last, first) = (&self.cpus[left.to - 1], &self.cpus[right.from]);
        let least = self.each(left).min(self.each(right));
        let levels_apart = last
            .within
            .iter()
            .zip(first.within)
            .filter(|(a, b)| *a != b);
        (
            lost_room.count(),
            last.is_sibling(first),
            2.0 * least <= self.each(whole),
            2.0 * least <= self.due,
            Reverse(levels_apart.count()),
            // The bits of positive numbers are in their order.
            Reverse(least.to_bits()),
            left.ranks.abs_diff(right.ranks),
        )
    }
}
