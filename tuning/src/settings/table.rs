//! Every setting, declared once. The struct, its defaults, both parsers, `ringway info` and
//! `docs/settings.md` follow from these declarations.

use std::ops::RangeInclusive;
use std::time::Duration;

use log::LevelFilter;

use super::kind::*;
use super::names::{CopyMethod, FabricName, Rule};
use super::quantity::{GIB, KIB, MIB};
use crate::PinningPolicy;

/// One setting with its type erased, for the parsers, `ringway info` and the manual.
pub struct Declaration {
    /// As in `shm.eager_limit`.
    pub key: &'static str,
    /// Leaves the settings alone and returns `None` when the text is not allowed.
    pub(super) assign: fn(&mut Settings, &str) -> Option<()>,
    pub(super) is_list: fn() -> bool,
    /// Completes the sentence "it must be ...".
    pub allowed: fn() -> String,
    /// Its value, as a file would have it.
    pub show: fn(&Settings) -> String,
    /// Its value, as a variable would have it.
    pub plain: fn(&Settings) -> String,
    /// What its values are.
    pub form: fn() -> Form,
    /// What it does. Each line starts with a space.
    pub help: &'static [&'static str],
    /// What it costs.
    pub memory: &'static str,
}

/// A row has the field, the key, the type, the default and the [`Kind`], and then any cost in memory.
macro_rules! settings {
    ($(
        $(#[doc = $help:literal])+
        $field:ident $key:literal: $type:ty = $default:expr, $kind:expr $(, memory $memory:literal)?;
    )+) => {
        /// The value of every setting. [`Settings::load`] reads the user's; `default` ignores them.
        ///
        /// Settings go by their keys, such as `shm.eager_limit`, which `ringway info` and the manual
        /// list.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct Settings {
            $(
                // For Ringway's own crates. Their names and types may change, unlike the keys.
                #[doc(hidden)]
                pub $field: $type,
            )+
            pub(super) warnings: Vec<String>,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default,)+ warnings: Vec::new() }
            }
        }

        pub(super) static TABLE: &[Declaration] = &[$(
            Declaration {
                key: $key,
                assign: |settings, text| ($kind.parse)(text).map(|value| settings.$field = value),
                is_list: || $kind.is_list,
                allowed: || $kind.allowed,
                show: |settings| ($kind.show)(&settings.$field),
                plain: |settings| $kind.plain(&settings.$field),
                form: || $kind.form,
                help: &[$($help),+],
                memory: [$($memory,)? "none."][0],
            },
        )+];
    };
}

settings! {
    /// The fabrics that a job may use. A fabric named here is used or the job fails. With an empty
    /// list, Ringway chooses.
    fabrics "fabrics": Vec<FabricName> = Vec::new(), list_of(FabricName::NAMES),
        memory "that of each fabric in use.";

    /// The largest message that goes through shared memory without waiting for its receive to be
    /// posted. A larger one sends up to eight times this much ahead, waits, and then moves as
    /// `shm.copy` says.
    shm_eager_limit "shm.eager_limit": usize = 32 * KIB, size(0..=MIB),
        memory "none of its own; these messages use `shm.pool_size` and `unexpected.budget`.";

    /// The shared memory in which a rank stages payloads too large for a pair's ring. When it is
    /// full, a sender waits for its peer to read, or sends fragments through the ring if other peers
    /// hold all of it. Both are slower.
    shm_pool_size "shm.pool_size": usize = 4 * MIB, size(0..=GIB),
        memory "up to this much for each rank.";

    /// On a host with more ranks than this, a rank makes a pair of rings only for a peer that it
    /// sends much to, and gives up idle ones while it has more than this many. The other peers share
    /// one queue, which is slower.
    shm_hot_peers "shm.hot_peers": u8 = 32, number(0..=255),
        memory "36 KiB for each hot peer, and up to 256 KiB for the queue.";

    /// How a message above `shm.eager_limit` is copied: by the `kernel`, straight from one process
    /// to the other, or in a `pipeline` through shared memory. With `auto`, each link times both now
    /// and then, and keeps the faster.
    shm_copy "shm.copy": CopyMethod = CopyMethod::Auto, one_of(CopyMethod::NAMES),
        memory "none of its own.";

    /// How much of a long message goes through shared memory at a time. Smaller chunks let the
    /// receiver start sooner, and larger ones cost less each. `auto` is 16 KiB, 32 KiB for
    /// messages from 48 KiB, and 64 KiB from 96 KiB.
    shm_chunk_size "shm.chunk_size": Option<usize> = None, auto_or(size(KIB..=64 * KIB)),
        memory "none of its own.";

    /// The most that the kernel copies in one system call. Each end takes at most half of a message
    /// at a time, so that both have work.
    shm_kernel_chunk_size "shm.kernel_chunk_size": usize = 512 * KIB, size(16 * KIB..=64 * MIB);

    /// The most bytes that the zero-copy loans for one peer may have, from when each is taken until
    /// it is back. A loan counts as at least 4 KiB, and one above the limit goes out alone.
    loan_limit "loan.limit": usize = 256 * MIB, size(0..=16 * GIB),
        memory "only the pages that loans have touched.";

    /// How long a loan waits at `loan.limit` for others to come back, before it fails.
    loan_timeout "loan.timeout": Duration = Duration::from_secs(30), time(1..=86_400);

    /// The largest message that goes over TCP without waiting for its receive to be posted. A
    /// larger one waits, which costs a round trip.
    tcp_eager_limit "tcp.eager_limit": usize = 512 * KIB, size(0..=MIB),
        memory "none of its own; these messages use `unexpected.budget`.";

    /// How much of a long message goes over TCP at a time. Other messages to the same peer pass
    /// between the chunks. Just under a multiple of 64 KiB, a chunk and its header end with a full
    /// packet.
    tcp_chunk_size "tcp.chunk_size": usize = 1020 * KIB, size(4 * KIB..=MIB);

    /// The network interfaces at which peers on other hosts reach a rank, best first: names such as
    /// `eth1`, or networks such as `10.1.0.0/16`. Each host must match one. With an empty list, all
    /// are offered.
    tcp_interfaces "tcp.interfaces": Vec<String> = Vec::new(), words();

    /// How long another host may leave the network's probes unanswered before its ranks count as
    /// lost. A rank that computes is not affected, because its kernel answers for it.
    tcp_timeout "tcp.timeout": Duration = Duration::from_secs(30), time(1..=86_400);

    /// The ports on which ranks listen for peers on other hosts, over verbs too. Each rank takes two:
    /// an even port and the next. With `auto`, the kernel chooses.
    tcp_ports "tcp.ports": Option<RangeInclusive<u16>> = None, auto_or(ports());

    /// How many connections to other hosts' ranks a rank keeps. Beyond that, it closes those that
    /// have been idle longest, and makes them again when they are needed.
    network_connections "network.connections": u16 = 256, number(2..=65_535),
        memory "a socket for each, and over verbs a queue pair.";

    /// The RDMA device to use, as `ibv_devices` names it. With none, Ringway takes the best active
    /// port: InfiniBand before RoCE, then the fastest, and then the nearest to the rank's CPUs.
    verbs_device "verbs.device": String = String::new(), device_name();

    /// The port of that device, counted from 1.
    verbs_port "verbs.port": Option<u8> = None, auto_or(number(1..=255));

    /// The entry of the port's GID table, as `ibv_devinfo -v` lists it. On RoCE, `auto` prefers v2
    /// to v1, an address that can be routed to a link-local one, and IPv4 to IPv6.
    verbs_gid_index "verbs.gid_index": Option<u8> = None, auto_or(number(0..=255));

    /// The InfiniBand partition, with or without its membership bit. `auto` is the first of which
    /// the port is a full member.
    verbs_pkey "verbs.pkey": Option<u16> = None, auto_or(partition_key());

    /// How many equal ports a rank stripes a long message over, at most.
    verbs_rails "verbs.rails": u8 = 2, number(1..=2);

    /// Whether the adapter may reorder its writes to message buffers, which is faster on most
    /// processors and changes no result. `auto` allows it on AMD's.
    verbs_relaxed_ordering "verbs.relaxed_ordering": Option<bool> = None, auto_or(switch());

    /// The largest packet on the wire. With `auto` it is the port's active MTU. A link uses the
    /// smaller of its two ends' values.
    verbs_mtu "verbs.mtu": Option<u32> = None,
        one_of(&[
            ("auto", None),
            ("256", Some(256)),
            ("512", Some(512)),
            ("1024", Some(1024)),
            ("2048", Some(2048)),
            ("4096", Some(4096_u32)),
        ]);

    /// The InfiniBand service level, or on RoCE v1 the priority. `auto` is 0.
    verbs_service_level "verbs.service_level": Option<u8> = None, auto_or(number(0..=15));

    /// The traffic class, which on RoCE v2 is the IP header's DSCP times 4, plus its ECN bits. A
    /// network that is lossless for one class needs that one. On RoCE, `auto` is the class that the
    /// administrator has set for the port, or else 106. On InfiniBand it is 0.
    verbs_traffic_class "verbs.traffic_class": Option<u8> = None, auto_or(number(0..=255));

    /// The largest message that is copied through `verbs.buffers`, without waiting for its receive
    /// to be posted. A larger one is read by the receiver's adapter, straight from the sender.
    verbs_eager_limit "verbs.eager_limit": usize = 16 * KIB, size(0..=MIB),
        memory "none of its own; these messages use `verbs.buffers` and `unexpected.budget`.";

    /// The buffers through which short messages are sent and received over verbs. They shrink to
    /// half of `ulimit -l` if that is less.
    verbs_buffers "verbs.buffers": usize = 6 * MIB, size(16 * KIB..=GIB),
        memory "this much for each rank, locked, whatever the number of peers.";

    /// How much of the program's memory may stay registered between long messages. With 0, each
    /// message registers its buffer anew, and Ringway uses no `userfaultfd` and no thread.
    verbs_cache "verbs.cache": usize = 4 * GIB, size(0..=1024 * GIB),
        memory "none of its own; up to this much of the program's stays locked.";

    /// The folder through which the `file` fabric passes messages. It must exist, and every rank
    /// must see it.
    file_dir "file.dir": String = String::new(), path();

    /// The path of the shared library that is the `channel` fabric.
    channel_library "channel.library": String = String::new(), path(),
        memory "what the library takes.";

    /// Text that is handed to that library as it opens.
    channel_options "channel.options": String = String::new(), text();

    /// How much memory a rank spends on messages that arrive before their receives. Past it,
    /// senders keep the payload until the receive is posted.
    unexpected_budget "unexpected.budget": usize = 64 * MIB, size(0..=1024 * GIB),
        memory "up to one and a half times this for each rank, and a quarter of it and 4 MiB more for each peer that floods it; taken only as such messages arrive.";

    /// How long a waiting rank polls before it sleeps. Polling answers sooner; sleeping frees the
    /// CPU. Ranks sleep sooner beside a busy program, or if they outnumber a CPU quota. `auto` is
    /// 1 ms, and 20 ms in a job that has verbs and a CPU for each rank.
    progress_spin "progress.spin": Option<Duration> = None, auto_or(time(0..=3600));

    /// The algorithms that MPI's collectives use in place of Ringway's choice, at every size or in a
    /// range of sizes. Such a call goes by messages, in one level. Of two entries for one call, the
    /// later holds. Every rank must have the same list.
    collectives_algorithms "collectives.algorithms": Vec<Rule> = Vec::new(), rules(),
        memory "up to three times a call's whole data, for an algorithm that suits short messages.";

    /// Whether each rank has a thread that moves its messages while the program computes.
    progress_thread "progress.thread": bool = false, switch(),
        memory "one thread's stack.";

    /// The remote shell with which the launcher reaches another host. The host's name and
    /// `/bin/sh` are added to it. It must pass its input and output on unchanged, and cannot ask
    /// for a password.
    launch_shell "launch.shell": Vec<String> =
        ["ssh", "-T", "-x", "-oBatchMode=yes"].map(String::from).to_vec(), command_line();

    /// How many hosts the launcher starts its agent on, and how many each of those agents does in
    /// turn. Each costs a process and three open files.
    launch_fanout "launch.fanout": u16 = 32, number(1..=65_535);

    /// How long a host may take to get ready, and how long it may be silent afterwards, before the
    /// launcher names it and ends the job. A host that hears nothing for as long ends its ranks.
    launch_timeout "launch.timeout": Duration = Duration::from_secs(20), time(1..=86_400);

    /// How long a job gets to finish after SIGTERM, Ctrl-C or another signal that ends it, or after
    /// its time limit. What still runs then is killed, as it is at a second signal.
    launch_grace "launch.grace": Duration = Duration::from_secs(90), time(0..=86_400);

    /// A job of up to this many ranks fetches every rank's address from its launcher at start-up. In
    /// a larger one, a rank fetches those of its own host then, and any other at first use. It must
    /// be the same on every rank.
    launch_prefetch "launch.prefetch": u32 = 64, number(0..=u32::MAX),
        memory "About 300 bytes for each address that is fetched.";

    /// The PMIx library that a rank loads under `srun --mpi=pmix` or Open MPI's `mpirun`. If it is
    /// empty, that is the launcher's own, or else `libpmix.so.2` where the loader finds it.
    launch_pmix_library "launch.pmix_library": String = String::new(), path();

    /// How the launcher binds ranks to the CPUs that it may use itself. With `auto`, each rank gets
    /// an even share. `compact` and `spread` give it only a core for each of its threads, close to
    /// the other ranks or far from them. With `none`, it may run on all. A list such as `0-3,4-7`
    /// gives the CPUs of each of a host's ranks in turn.
    pinning_policy "pinning.policy": PinningPolicy = PinningPolicy::Auto, policy();

    /// How many threads of each rank compute, and so need a core. `auto` is `OMP_NUM_THREADS`, or 1.
    pinning_threads "pinning.threads": Option<u8> = None, auto_or(number(1..=255));

    /// The tools that see an MPI program's calls, the nearest to the program first. Each is
    /// `profile`, `trace`, the path of a shared library, or a name that the program registers
    /// through QMPI.
    tools "tools": Vec<String> = Vec::new(), names_or_paths(),
        memory "what each tool takes; under 1 MiB for each built-in one.";

    /// How much Ringway says on standard error about what it chooses, and why. `info` shows the
    /// fabrics. `debug` adds the protocol table, each connection and each loss, and `trace` each
    /// rendezvous.
    log "log": LevelFilter = LevelFilter::Off,
        one_of(&[
            ("off", LevelFilter::Off),
            ("error", LevelFilter::Error),
            ("warn", LevelFilter::Warn),
            ("info", LevelFilter::Info),
            ("debug", LevelFilter::Debug),
            ("trace", LevelFilter::Trace),
        ]);

    /// The folder in which `profile` and `trace` write their files. With none, it is the working
    /// folder.
    report_dir "report.dir": String = String::new(), path();
}
