//! Functions that are not built, but that real programs need in order to load.

#[doc(hidden)]
#[macro_export]
macro_rules! missing_functions {
    ($each:ident) => {
        $each! {
            // Intel's IMB-MPI1
            Allgatherv Alltoallv Gatherv Op_create Reduce_scatter Reduce_scatter_block Scatterv
            Type_create_resized Type_vector
        }
    };
}
