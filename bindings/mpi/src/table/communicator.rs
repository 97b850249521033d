//! Communicators and groups.

#[doc(hidden)]
#[macro_export]
macro_rules! communicator_functions {
    ($each:ident) => {
        $each! {
            "Communicators and groups"

            fn Comm_rank(comm: MPI_Comm, rank: Out<int>) = communicator::rank;
            fn Comm_size(comm: MPI_Comm, size: Out<int>) = communicator::size;
            fn Comm_dup(comm: MPI_Comm, newcomm: Out<MPI_Comm>) = communicator::dup;
            fn Comm_split(comm: MPI_Comm, color: int, key: int, newcomm: Out<MPI_Comm>)
                = communicator::split;
            fn Comm_free(comm: Out<MPI_Comm>) = communicator::free;
            fn Comm_compare(comm1: MPI_Comm, comm2: MPI_Comm, result: Out<int>)
                = communicator::compare;
            fn Comm_get_name(comm: MPI_Comm, comm_name: Text, resultlen: Out<int>)
                = object::name;
            fn Comm_set_name(comm: MPI_Comm, comm_name: ConstText) = object::set_name;
            fn Comm_group(comm: MPI_Comm, group: Out<MPI_Group>) = group::of_communicator;
            fn Group_rank(group: MPI_Group, rank: Out<int>) = group::rank;
            fn Group_size(group: MPI_Group, size: Out<int>) = group::size;
            fn Group_translate_ranks(group1: MPI_Group, n: int, ranks1: ConstArray<int>,
                group2: MPI_Group, ranks2: Array<int>) = group::translate_ranks;
            fn Group_free(group: Out<MPI_Group>) = group::free;
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! attribute_functions {
    ($each:ident) => {
        $each! {
            "Attributes"

            fn Comm_create_keyval(comm_copy_attr_fn: Function<MPI_Comm_copy_attr_function>,
                comm_delete_attr_fn: Function<MPI_Comm_delete_attr_function>,
                comm_keyval: Out<int>, extra_state: Address) = attribute::key::create::<MPI_Comm>;
            fn Comm_free_keyval(comm_keyval: Out<int>) = attribute::key::free::<MPI_Comm>;
            fn Comm_set_attr(comm: MPI_Comm, comm_keyval: int, attribute_val: Address)
                = attribute::set;
            fn Comm_get_attr(comm: MPI_Comm, comm_keyval: int, attribute_val: Out<Address>,
                flag: Out<int>) = attribute::get;
            fn Comm_delete_attr(comm: MPI_Comm, comm_keyval: int) = attribute::delete;
            fn Keyval_create(copy_fn: Function<MPI_Copy_function>,
                delete_fn: Function<MPI_Delete_function>, keyval: Out<int>, extra_state: Address)
                = attribute::key::create::<MPI_Comm>;
            fn Keyval_free(keyval: Out<int>) = attribute::key::free::<MPI_Comm>;
            fn Attr_put(comm: MPI_Comm, keyval: int, attribute_val: Address) = attribute::set;
            fn Attr_get(comm: MPI_Comm, keyval: int, attribute_val: Out<Address>, flag: Out<int>)
                = attribute::get;
            fn Attr_delete(comm: MPI_Comm, keyval: int) = attribute::delete;
        }
    };
}
