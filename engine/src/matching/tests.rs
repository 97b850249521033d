//! Both queues against a plain list that is searched from its head.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringway_fabrics::Link;

use super::{Arrivals, Posted};
use crate::{Filter, Peer};

#[derive(Clone, Debug)]
enum Step {
    Receive(Filter),
    Probe(Filter),
    Arrive(Peer, u64),
    Cancel(prop::sample::Index),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    // Few tags make long runs of equal keys; many make deep queues. The masks are more than the
    // indexes that are kept.
    (1_u32..8, 1_u32..6, 1_u32..6).prop_flat_map(|(tag_bits, receives, arrivals)| {
        let peer = (0_u32..3).prop_map(|nth| Peer(Link(nth)));
        let tag = (0_u64..1 << tag_bits).prop_map(|tag| tag | tag << 57);
        let ignore = prop_oneof![20 => Just(0), 1 => Just(u64::MAX), 4 => (0_u64..8).prop_map(|bits| bits | bits << 57)];
        let filter = (prop::option::weighted(0.8, peer.clone()), tag.clone(), ignore)
            .prop_map(|(from, tag, ignore)| Filter { from, tag, ignore });
        let step = prop_oneof![
            2 * receives => filter.clone().prop_map(Step::Receive),
            2 * arrivals => (peer, tag).prop_map(|(peer, tag)| Step::Arrive(peer, tag)),
            1 => filter.prop_map(Step::Probe),
            1 => any::<prop::sample::Index>().prop_map(Step::Cancel),
        ];
        prop::collection::vec(step, 0..600)
    })
}

fn fits(filter: &Filter, peer: Peer, tag: u64) -> bool {
    (filter.from.is_none() || filter.from == Some(peer))
        && filter.tag | filter.ignore == tag | filter.ignore
}

/// Numbers are reused, as the engine's are.
fn unused(mut used: impl Iterator<Item = u32> + Clone) -> u32 {
    let highest = used.clone().max().map_or(0, |highest| highest + 1);
    if used.any(|entry| entry == highest / 2) {
        highest
    } else {
        highest / 2
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_oldest_entry_that_fits_is_the_one_that_matches(steps in steps()) {
        let (mut posted, mut arrivals) = (Posted::default(), Arrivals::default());
        let mut receives: Vec<(u32, Filter)> = Vec::new();
        let mut messages: Vec<(u32, Peer, u64)> = Vec::new();
        for step in steps {
            match step {
                Step::Receive(filter) | Step::Probe(filter) => {
                    let oldest = messages.iter().position(|&(_, peer, tag)| fits(&filter, peer, tag));
                    prop_assert_eq!(arrivals.find(&filter), oldest.map(|nth| messages[nth].0));
                    match (step, oldest) {
                        (Step::Probe(_), _) => {}
                        (_, Some(nth)) => arrivals.remove(messages.remove(nth).0),
                        (_, None) => {
                            let entry = unused(receives.iter().map(|receive| receive.0));
                            receives.push((entry, filter));
                            posted.push(entry, filter);
                        }
                    }
                }
                Step::Arrive(peer, tag) => {
                    let oldest = receives.iter().position(|(_, filter)| fits(filter, peer, tag));
                    prop_assert_eq!(posted.take_oldest(peer, tag, |entry| entry % 3 != 0).or_else(|| posted.take(peer, tag)), oldest.map(|nth| receives.remove(nth).0));
                    if oldest.is_none() {
                        let entry = unused(messages.iter().map(|message| message.0));
                        messages.push((entry, peer, tag));
                        arrivals.push(entry, peer, tag);
                    }
                }
                Step::Cancel(_) if receives.is_empty() => {}
                Step::Cancel(nth) => posted.remove(receives.remove(nth.index(receives.len())).0),
            }
            prop_assert!(arrivals.iter().eq(messages.iter().map(|message| message.0)));
        }
    }
}
