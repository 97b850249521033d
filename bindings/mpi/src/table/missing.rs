//! Functions that are not built, but that real programs need in order to load.

#[doc(hidden)]
#[macro_export]
macro_rules! missing_functions {
    ($each:ident) => {
        $each! {
            // Intel's IMB-MPI1
            Allgatherv Alltoallv Gatherv Op_create Reduce_scatter Reduce_scatter_block Scatterv
            // Set-up code that benchmark suites link into every program, and that a plain
            // latency or bandwidth run never reaches
            Group_from_session_pset Session_finalize Session_init
            Win_allocate Win_attach Win_create Win_create_dynamic Win_detach Win_free
        }
    };
}
