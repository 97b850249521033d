//! The protocol at each size, in words, for `ringway info`.

use ringway_fabrics::shm::Shm;
use ringway_fabrics::{Stream, copy};
use ringway_tuning::{CopyMethod, FabricName, Settings, show_size};

use super::pull::ABSENCE;
use super::send::{LARGE_PIECES_FROM, PIECES, longest_head};

/// How messages move whose lengths are above those of the step before.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The longest. For the last step it is `usize::MAX`.
    pub most: usize,
    /// Whether the send may complete before its receive is posted.
    pub eager: bool,
    /// The way that the bytes take.
    pub path: String,
}

/// What shared memory's choices depend on, beyond the settings.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances {
    /// The job has more ranks than CPUs.
    pub crowded: bool,
    /// The kernel allows copies between ranks.
    pub kernel_copies: bool,
}

/// The steps from 0 bytes up, for contiguous buffers of the program's own.
pub fn protocols(fabric: FabricName, settings: &Settings, given: Circumstances) -> Vec<Step> {
    let (limit, ways) = match fabric {
        FabricName::Shm => (settings.shm_eager_limit, shared_memory(settings, given)),
        FabricName::Verbs => {
            let short = (
                settings.verbs_eager_limit,
                "copied through registered buffers",
            );
            let long = (usize::MAX, "read by the receiver's adapter, uncopied");
            (
                short.0,
                [short, long].map(|(most, path)| (most, path.into())).into(),
            )
        }
        _ => {
            let stream = match fabric {
                FabricName::Tcp => Stream::of_tcp(settings),
                _ => Stream::OF_CHANNEL,
            };
            let short = "copied, and packed with others of its burst".into();
            let long = format!(
                "from buffer to buffer, in chunks of {}",
                show_size(stream.long)
            );
            (
                stream.short,
                vec![(stream.short, short), (usize::MAX, long)],
            )
        }
    };
    let mut steps = Vec::<Step>::new();
    for (most, path) in ways {
        let eager = most <= limit;
        match steps.last_mut() {
            Some(last) if most <= last.most => {}
            Some(last) if (last.eager, &last.path) == (eager, &path) => last.most = most,
            _ => steps.push(Step { most, eager, path }),
        }
    }
    steps
}

/// A way that ends no higher than one before it is not taken.
fn shared_memory(settings: &Settings, given: Circumstances) -> Vec<(usize, String)> {
    let limit = settings.shm_eager_limit;
    let (inline, block) = Shm::STAGED;
    let through = match settings.shm_pool_size >= block {
        true => "through the sender's pool",
        false => "in fragments through the ring, for want of a pool",
    };
    let rest = |piece, favoured: bool| {
        let pipeline = match settings.shm_pool_size >= block {
            true => {
                let chunk = show_size(settings.shm_chunk_size.unwrap_or(piece));
                format!("{through}, in chunks of {chunk}")
            }
            false => through.into(),
        };
        let chunk = show_size(settings.shm_kernel_chunk_size);
        match settings.shm_copy {
            _ if !given.kernel_copies => pipeline,
            CopyMethod::Pipeline => pipeline,
            CopyMethod::Auto if !favoured && given.crowded => {
                format!("{pipeline}, and by kernel copies")
            }
            CopyMethod::Auto if !favoured => {
                format!("{pipeline}; by kernel copies if the sender is away for {ABSENCE:?}")
            }
            _ => format!("kernel copies by both ends, of up to {chunk}"),
        }
    };
    vec![
        (limit.min(copy::TINY), "in one cache line".into()),
        (limit.min(inline), "in the pair's ring".into()),
        (limit, through.into()),
        (longest_head(limit), format!("{through}, all sent ahead")),
        (LARGE_PIECES_FROM - 1, rest(PIECES[0], false)),
        (
            Shm::kernel_from().map_or(usize::MAX, |it| it - 1),
            rest(PIECES[1], false),
        ),
        (usize::MAX, rest(PIECES[1], true)),
    ]
}
