//! Datatypes.

#[doc(hidden)]
#[macro_export]
macro_rules! datatype_functions {
    ($each:ident) => {
        $each! {
            "Datatypes"

            fn Type_contiguous(count: int, oldtype: MPI_Datatype, newtype: Out<MPI_Datatype>)
                = datatype::contiguous;
            fn Type_commit(datatype: Out<MPI_Datatype>) = datatype::commit;
            fn Type_free(datatype: Out<MPI_Datatype>) = datatype::free;
            fn Type_size(datatype: MPI_Datatype, size: Out<int>) = datatype::size;
            fn Type_size_x(datatype: MPI_Datatype, size: Out<MPI_Count>) = datatype::size_x;
            fn Type_get_extent(datatype: MPI_Datatype, lb: Out<MPI_Aint>, extent: Out<MPI_Aint>)
                = datatype::extent;
            fn Type_get_name(datatype: MPI_Datatype, type_name: Text, resultlen: Out<int>)
                = datatype::name;
            fn Type_set_name(datatype: MPI_Datatype, type_name: ConstText) = datatype::set_name;
            fn Get_address(location: ConstBuffer, address: Out<MPI_Aint>) = datatype::address;
        }
    };
}
