//! The harness for tests that cross processes: installed MPIs, commands under a watchdog, and
//! several hosts on one machine.
//!
//! ```no_run
//! use ringway_tests::{Mpi, Watched};
//!
//! let mpi = Mpi::ringway();
//! let program = mpi.compile("launch/hello.c", &[]);
//! let ended = mpi.mpiexec(2).arg(program).run().succeeded();
//! assert_eq!(ended.stdout.lines().count(), 2);
//! ```

mod hosts;
mod installation;
mod programs;
mod watchdog;

pub use hosts::Hosts;
pub use installation::{Mpi, repository, target_dir};
pub use programs::{Mpi4py, programs};
pub use watchdog::{Ended, Running, Watched};
