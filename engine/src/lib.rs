//! Tagged messages between processes, over lock-free rings in shared memory.
