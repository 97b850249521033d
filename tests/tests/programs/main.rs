//! Other people's programs, unchanged, give under Ringway what they give under MPICH.

mod mpi4py;
mod solvers;
