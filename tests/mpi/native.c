/* Calls that do not go to colld. */
#include "behaviours.h"

/* Associative but not commutative: the lowest rank's input wins. */
static void keep_left(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    memcpy(right, left, (size_t)*count * sizeof(int));
}

void user_ops(void)
{
    const MPI_Comm world = MPI_COMM_WORLD;
    const int own = 5 + world_rank, src[] = {own, own, own, own}, ones[] = {1, 1, 1, 1};
    int results[7] = {0}, sum;
    MPI_Op op;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Op_create(keep_left, false, &op);

    EXPECT(USER_OP, MPI_Iallreduce(src, &results[0], 1, MPI_INT, op, world, &requests[0]));
    OFFLOAD(MPI_Iallreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, world, &requests[1]));
    OFFLOAD(MPI_Allreduce(src, &results[1], 1, MPI_INT, op, world));
    OFFLOAD(MPI_Scan(src, &results[2], 1, MPI_INT, op, world));
    OFFLOAD(MPI_Reduce_scatter(src, &results[3], ones, MPI_INT, op, world));
    OFFLOAD(MPI_Reduce_scatter_block(src, &results[4], 1, MPI_INT, op, world));
    OFFLOAD(MPI_Reduce(src, &results[5], 1, MPI_INT, op, 0, world));
    OFFLOAD(MPI_Exscan(src, &results[6], 1, MPI_INT, op, world));
    MPI_Waitall(2, requests, statuses);
    for (int i = 0; i < 5; i++)
        CHECK(results[i] == 5);
    CHECK(results[world_rank == 0 ? 5 : 6] == 5 && sum == world_size);
    MPI_Op_free(&op);
}

static void check_mismatch(enum outcome outcome, int code, const char *words)
{
    char message[MPI_MAX_ERROR_STRING];
    count_outcome(outcome);
    MPI_Error_string(code, message, &(int){0});
    snprintf(context, sizeof(context), "%s", message);
    CHECK(class_of(code) == MPI_ERR_NOT_SAME && strstr(message, words));
}

static int reduce_and_wait(MPI_Op op, int *result, MPI_Comm comm)
{
    static const int one = 1;
    MPI_Request request;
    return MPI_Iallreduce(&one, result, 1, MPI_INT, op, comm, &request)
               ?: MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 1 alone has an op or a type that colld lacks. */
void disputed_ops(void)
{
    static int result = -1; /* of a call that stays pending in MPI */
    const bool odd = world_rank == 1;
    const char *words = "a user-defined op or a type that colld lacks";
    _Alignas(16) char wide[16] = {0};
    MPI_Op op;
    MPI_Comm comm;
    MPI_Op_create(keep_left, false, &op);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    const enum outcome outcome = odd ? USER_OP : OFFLOADED;
    check_mismatch(OFFLOADED, MPI_Allreduce(&(int){1}, &result, 1, MPI_INT, odd ? op : MPI_SUM, comm), words);
    check_mismatch(OFFLOADED, odd ? MPI_Scan(&(int){1}, &result, 1, MPI_INT, op, comm) : MPI_Barrier(comm),
                   words);
    check_mismatch(odd ? LACKING : OFFLOADED,
                   MPI_Allreduce(MPI_IN_PLACE, wide, 1, odd ? MPI_REAL16 : MPI_DOUBLE, MPI_SUM, comm), words);
    CHECK(result == -1);
    EXPECT(USER_OP, reduce_and_wait(op, &result, comm));
    CHECK(result == 1);

    check_mismatch(outcome, reduce_and_wait(odd ? op : MPI_SUM, &result, comm), words);
    check_both_forms(comm, OFFLOADED);
    OFFLOAD(MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, op, comm));
    check_mismatch(USER_OP, reduce_and_wait(op, &result, comm), "is out of step");
    announce(odd ? "heard1" : "heard");
    await("heard1");
    await("heard");
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The ranks' elements alternate, so the write takes several exchanges. Rank 1 posts its barrier only after
 * them. */
static void write_beside_a_barrier(MPI_File file)
{
    int numbers[64] = {0};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, world_size * (MPI_Aint)sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, world_rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native", MPI_INFO_NULL);

    MPI_File_iwrite_at_all(file, 0, numbers, LENGTH(numbers), MPI_INT, &requests[0]);
    if (world_rank == 1)
        MPI_Wait(&requests[0], statuses);
    MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
    CHECK(MPI_Waitall(2, requests, statuses) == MPI_SUCCESS);
    MPI_Type_free(&spaced);
}

/* MPI's own I/O library makes collectives, windows and requests through the shim. */
void shared_file(void)
{
    int numbers[2 * RANKS_MAX];
    MPI_File file;
    MPI_Request request;
    MPI_Status status;
    CHECK(MPI_File_open(MPI_COMM_WORLD, "numbers", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) ==
          MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &world_rank, 1, MPI_INT, &status);
    MPI_File_iwrite_at_all(file, world_size + world_rank, &world_rank, 1, MPI_INT, &request);
    MPI_Wait(&request, &status);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
    MPI_File_read_at_all(file, 0, numbers, 2 * world_size, MPI_INT, &status);
    write_beside_a_barrier(file);
    MPI_File_close(&file);
    for (int i = 0; i < 2 * world_size; i++)
        CHECK(numbers[i] == i % world_size);
}

/* The two MPIs read REAL*16 differently, so here alone MPI gives the answer. */
void lacking_type(void)
{
    _Alignas(16) unsigned char src[16] = {[7] = 0x80, [8] = 0xff, [9] = 0x3f, [14] = 0xff, [15] = 0x3f};
    _Alignas(16) unsigned char dst[16] = {0}, native[16] = {0};
    EXPECT(LACKING, MPI_Allreduce(src, dst, 1, MPI_REAL16, MPI_SUM, MPI_COMM_WORLD));
    memcpy(native, src, sizeof(src));
    for (int rank = 1; rank < world_size; rank++)
        MPI_Reduce_local(src, native, 1, MPI_REAL16, MPI_SUM);
    CHECK(memcmp(dst, native, 10) == 0 && memcmp(dst, src, sizeof(src)) != 0);
    check_both_forms(MPI_COMM_WORLD, OFFLOADED);
}

/* Rank 0 is alone on its side of the intercommunicator, so its local group has size 1. */
void intercommunicator(void)
{
    const bool alone = world_rank == 0;
    int sum = -1, number = alone ? 42 : 0;
    MPI_Comm side, bridge, copy;
    MPI_Request request;
    MPI_Comm_split(MPI_COMM_WORLD, alone, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, alone ? 1 : 0, 9, &bridge);
    MPI_Comm_dup(bridge, &copy);

    EXPECT(INTERCOMMUNICATOR, MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, bridge));
    EXPECT(INTERCOMMUNICATOR, MPI_Ibcast(&number, 1, MPI_INT, alone ? MPI_ROOT : 0, copy, &request));
    EXPECT(INTERCOMMUNICATOR, MPI_Barrier(copy));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == (alone ? world_size - 1 : 1) && number == 42);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&side);
}

void neighbours(void)
{
    const int next = (world_rank + 1) % world_size, previous = (world_rank + world_size - 1) % world_size;
    const int one = 1, zero = 0, *own = &world_rank;
    const MPI_Aint start = 0;
    const MPI_Datatype type = MPI_INT;
    int got[10];
    MPI_Request requests[5];
    MPI_Status statuses[5];
    MPI_Comm ring;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0,
                                   &ring);
    memset(got, -1, sizeof(got));

#define BOTH_FORMS(index, name, ...) \
    for (int *dst = &got[index]; dst < got + LENGTH(got); dst += 5) \
    EXPECT(NEIGHBOUR, dst < got + 5 ? MPI_Neighbor_##name(__VA_ARGS__, ring) \
                                    : MPI_Ineighbor_##name(__VA_ARGS__, ring, &requests[index]))
    BOTH_FORMS(0, allgather, own, 1, type, dst, 1, type);
    BOTH_FORMS(1, allgatherv, own, 1, type, dst, &one, &zero, type);
    BOTH_FORMS(2, alltoall, own, 1, type, dst, 1, type);
    BOTH_FORMS(3, alltoallv, own, &one, &zero, type, dst, &one, &zero, type);
    BOTH_FORMS(4, alltoallw, own, &one, &start, &type, dst, &one, &start, &type);
    check_both_forms(ring, OFFLOADED);
    MPI_Waitall(LENGTH(requests), requests, statuses);
    for (int i = 0; i < LENGTH(got); i++)
        CHECK(got[i] == previous);
    MPI_Comm_free(&ring);
}

void size_one(void)
{
    MPI_Comm alone;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank, 0, &alone);
    check_both_forms(alone, SHORT_CUT);
    check_both_forms(MPI_COMM_SELF, SHORT_CUT);
    MPI_Comm_free(&alone);
}
