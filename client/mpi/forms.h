/* MPI's collectives, for each language binding to define its functions from.
 *
 * A row gives the C names of the blocking and the non-blocking function, the Fortran name, colld's
 * collective, and the three parts that the parameters before the communicator fall into. */
#pragma once

/* clang-format off */
#define FORM_OF_BARRIER(FORM) \
    FORM(Barrier, Ibarrier, barrier, BARRIER, NOTHING, NOTHING, NOTHING)

#define FORMS_WITH_DATA(FORM) \
    FORM(Bcast, Ibcast, bcast, BCAST, BUFFER, NOTHING, ROOT) \
    FORM(Allreduce, Iallreduce, allreduce, ALLREDUCE, OPERANDS, OP, NOTHING) \
    FORM(Reduce, Ireduce, reduce, REDUCE, OPERANDS, OP, ROOT) \
    FORM(Scan, Iscan, scan, SCAN, OPERANDS, OP, NOTHING) \
    FORM(Exscan, Iexscan, exscan, EXSCAN, OPERANDS, OP, NOTHING) \
    FORM(Reduce_scatter_block, Ireduce_scatter_block, reduce_scatter_block, REDUCE_SCATTER, OPERANDS, OP, NOTHING) \
    FORM(Reduce_scatter, Ireduce_scatter, reduce_scatter, REDUCE_SCATTERV, OPERANDS_V, OP, NOTHING) \
    FORM(Allgather, Iallgather, allgather, ALLGATHER, SEND, RECEIVE, NOTHING) \
    FORM(Allgatherv, Iallgatherv, allgatherv, ALLGATHERV, SEND, RECEIVE_V, NOTHING) \
    FORM(Gather, Igather, gather, GATHER, SEND, RECEIVE, ROOT) \
    FORM(Gatherv, Igatherv, gatherv, GATHERV, SEND, RECEIVE_V, ROOT) \
    FORM(Scatter, Iscatter, scatter, SCATTER, SEND, RECEIVE, ROOT) \
    FORM(Scatterv, Iscatterv, scatterv, SCATTERV, SEND_V, RECEIVE, ROOT) \
    FORM(Alltoall, Ialltoall, alltoall, ALLTOALL, SEND, RECEIVE, NOTHING) \
    FORM(Alltoallv, Ialltoallv, alltoallv, ALLTOALLV, SEND_V, RECEIVE_V, NOTHING) \
    FORM(Alltoallw, Ialltoallw, alltoallw, ALLTOALLV, SEND_W, RECEIVE_W, NOTHING) \
    FORM(Neighbor_allgather, Ineighbor_allgather, neighbor_allgather, NEIGHBOURS, SEND, RECEIVE, NOTHING) \
    FORM(Neighbor_allgatherv, Ineighbor_allgatherv, neighbor_allgatherv, NEIGHBOURS, SEND, RECEIVE_V, NOTHING) \
    FORM(Neighbor_alltoall, Ineighbor_alltoall, neighbor_alltoall, NEIGHBOURS, SEND, RECEIVE, NOTHING) \
    FORM(Neighbor_alltoallv, Ineighbor_alltoallv, neighbor_alltoallv, NEIGHBOURS, SEND_V, RECEIVE_V, NOTHING) \
    FORM(Neighbor_alltoallw, Ineighbor_alltoallw, neighbor_alltoallw, NEIGHBOURS, SEND_ADDRESSED, RECEIVE_ADDRESSED, \
         NOTHING)

/* The parameters of each part. A binding says what type each kind has: IN, OUT, COUNT, COUNTS and so on. */
#define PARAMETERS_NOTHING
#define PARAMETERS_ROOT INTEGER root,
#define PARAMETERS_OP OPERATION op,
#define PARAMETERS_BUFFER OUT buffer, COUNT count, TYPE type,
#define PARAMETERS_OPERANDS IN send, OUT receive, COUNT count, TYPE type,
#define PARAMETERS_OPERANDS_V IN send, OUT receive, COUNTS counts, TYPE type,
#define PARAMETERS_SEND IN send, COUNT send_count, TYPE send_type,
#define PARAMETERS_SEND_V IN send, COUNTS send_counts, OFFSETS send_offsets, TYPE send_type,
#define PARAMETERS_SEND_W IN send, COUNTS send_counts, OFFSETS send_offsets, TYPES send_types,
#define PARAMETERS_SEND_ADDRESSED IN send, COUNTS send_counts, const MPI_Aint *send_offsets, TYPES send_types,
#define PARAMETERS_RECEIVE OUT receive, COUNT receive_count, TYPE receive_type,
#define PARAMETERS_RECEIVE_V OUT receive, COUNTS receive_counts, OFFSETS receive_offsets, TYPE receive_type,
#define PARAMETERS_RECEIVE_W OUT receive, COUNTS receive_counts, OFFSETS receive_offsets, TYPES receive_types,
#define PARAMETERS_RECEIVE_ADDRESSED \
    OUT receive, COUNTS receive_counts, const MPI_Aint *receive_offsets, TYPES receive_types,

/* The same, to pass on to MPI. */
#define ARGUMENTS_NOTHING
#define ARGUMENTS_ROOT root,
#define ARGUMENTS_OP op,
#define ARGUMENTS_BUFFER buffer, count, type,
#define ARGUMENTS_OPERANDS send, receive, count, type,
#define ARGUMENTS_OPERANDS_V send, receive, counts, type,
#define ARGUMENTS_SEND send, send_count, send_type,
#define ARGUMENTS_SEND_V send, send_counts, send_offsets, send_type,
#define ARGUMENTS_SEND_W send, send_counts, send_offsets, send_types,
#define ARGUMENTS_SEND_ADDRESSED ARGUMENTS_SEND_W
#define ARGUMENTS_RECEIVE receive, receive_count, receive_type,
#define ARGUMENTS_RECEIVE_V receive, receive_counts, receive_offsets, receive_type,
#define ARGUMENTS_RECEIVE_W receive, receive_counts, receive_offsets, receive_types,
#define ARGUMENTS_RECEIVE_ADDRESSED ARGUMENTS_RECEIVE_W

/* And as fields of a struct call. A binding says how a parameter becomes a C value: ADDRESS_OF, VALUE_OF,
 * TYPE_OF and OP_OF. They are set one by one, since zeroing the whole first would double the shim's cost. */
#define MESSAGE(buffer, ...) (struct message){ADDRESS_OF(buffer), __VA_ARGS__}
#define EVEN(buffer, count, type) MESSAGE(buffer, VALUE_OF(count), TYPE_OF(type), NULL, NULL, NULL)
#define VARIED(buffer, counts, offsets, type) MESSAGE(buffer, 0, TYPE_OF(type), counts, offsets, NULL)
#define MIXED(buffer, counts, offsets, types) MESSAGE(buffer, 0, MPI_DATATYPE_NULL, counts, offsets, types)

#define FIELDS_NOTHING
#define FIELDS_ROOT call.root = VALUE_OF(root);
#define FIELDS_OP call.op = OP_OF(op);
#define FIELDS_BUFFER call.sides[INPUT] = call.sides[OUTPUT] = EVEN(buffer, count, type);
#define FIELDS_OPERANDS call.sides[INPUT] = EVEN(send, count, type); call.sides[OUTPUT] = EVEN(receive, count, type);
#define FIELDS_OPERANDS_V \
    call.sides[INPUT] = VARIED(send, counts, NULL, type); call.sides[OUTPUT] = VARIED(receive, counts, NULL, type);
#define FIELDS_SEND call.sides[INPUT] = EVEN(send, send_count, send_type);
#define FIELDS_SEND_V call.sides[INPUT] = VARIED(send, send_counts, send_offsets, send_type);
#define FIELDS_SEND_W call.sides[INPUT] = MIXED(send, send_counts, send_offsets, send_types);
#define FIELDS_SEND_ADDRESSED
#define FIELDS_RECEIVE call.sides[OUTPUT] = EVEN(receive, receive_count, receive_type);
#define FIELDS_RECEIVE_V call.sides[OUTPUT] = VARIED(receive, receive_counts, receive_offsets, receive_type);
#define FIELDS_RECEIVE_W call.sides[OUTPUT] = MIXED(receive, receive_counts, receive_offsets, receive_types);
#define FIELDS_RECEIVE_ADDRESSED

#define PARAMETERS(a, b, c) PARAMETERS_##a PARAMETERS_##b PARAMETERS_##c
#define ARGUMENTS(a, b, c) ARGUMENTS_##a ARGUMENTS_##b ARGUMENTS_##c
#define DECLARE_CALL(name, how, communicator, a, b, c) \
    struct call call; \
    call_begin(&call, COLLECTIVE_##name, how, communicator); \
    do { FIELDS_##a FIELDS_##b FIELDS_##c } while (0)
/* clang-format on */
