//! The harness for tests that cross processes: installed MPIs, and commands under a watchdog.
//!
//! ```no_run
//! use ringway_tests::{Mpi, Watched};
//!
//! let mpi = Mpi::ringway();
//! let program = mpi.compile("launch/hello.c", &[]);
//! let ended = mpi.mpiexec(2).arg(program).run().succeeded();
//! assert_eq!(ended.stdout.lines().count(), 2);
//! ```

mod installation;
mod watchdog;

pub use installation::{Mpi, repository, target_dir};
pub use watchdog::{Ended, Running, Watched};
