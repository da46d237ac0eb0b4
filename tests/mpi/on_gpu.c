/* Collectives on GPU memory. */
#include "buffers.h"

#define COUNT 5
#define BESIDE 77

static void start_gpu(void)
{
    gpu_use(world_rank);
    buffers_use_gpu = true;
}

void random_calls_on_gpu(void)
{
    start_gpu();
    random_calls();
    /* MPICH reads the buffers when it initializes some calls, and Debian's knows nothing of GPUs. */
#ifdef OPEN_MPI
    random_persistent_calls();
#endif
}

static void *upload(const void *data, size_t bytes)
{
    void *device = gpu_alloc(ON_DEVICE, bytes);
    gpu_copy(device, data, bytes);
    return device;
}

static void add_ints(void *left, void *right, int *count, MPI_Datatype *type)
{
    MPI_Aint lower, extent;
    MPI_Type_get_extent(*type, &lower, &extent);
    for (long at = 0; at < *count * extent / (long)sizeof(int); at += extent / (long)sizeof(int))
        ((int *)right)[at] += ((int *)left)[at];
}

/* The op runs on the host. With a stride of 2, every other int is not part of the call. */
static void check_user_op(int stride)
{
    int values[2 * COUNT];
    MPI_Datatype type;
    MPI_Op op;

    for (int i = 0; i < LENGTH(values); i++)
        values[i] = i;
    int *device = upload(values, sizeof(values));
    MPI_Type_create_resized(MPI_INT, 0, stride * (MPI_Aint)sizeof(int), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add_ints, false, &op);
    OFFLOAD(MPI_Allreduce(MPI_IN_PLACE, device, COUNT, type, op, MPI_COMM_WORLD));

    gpu_copy(values, device, sizeof(values));
    for (int i = 0; i < LENGTH(values); i++)
        CHECK(values[i] == (i % stride == 0 && i < stride * COUNT ? i * world_size : i));
    MPI_Op_free(&op);
    MPI_Type_free(&type);
}

static void check_padded_pairs(void)
{
    struct {
        double value;
        int index, beside;
    } pairs[COUNT];

    for (int i = 0; i < COUNT; i++) {
        pairs[i].value = (i + world_rank) % world_size;
        pairs[i].index = world_rank;
        pairs[i].beside = BESIDE + world_rank;
    }
    void *device = upload(pairs, sizeof(pairs));
    OFFLOAD(MPI_Allreduce(MPI_IN_PLACE, device, COUNT, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD));

    gpu_copy(pairs, device, sizeof(pairs));
    for (int i = 0; i < COUNT; i++)
        CHECK(pairs[i].value == 0 && (i + pairs[i].index) % world_size == 0 &&
              pairs[i].beside == BESIDE + world_rank);
}

static void check_two_allocations(void)
{
    int value = 0;
    void *parts[] = {upload(&value, sizeof(value)), upload(&value, sizeof(value))};
    MPI_Datatype type;
    MPI_Comm copy;

    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){(MPI_Aint)parts[0], (MPI_Aint)parts[1]}, MPI_INT,
                                   &type);
    MPI_Type_commit(&type);
    CHECK(class_of(MPI_Allgather(MPI_BOTTOM, 1, type, (int[2 * RANKS_MAX]){0}, 2, MPI_INT, copy)) ==
          MPI_ERR_BUFFER);
    count_outcome(OFFLOADED);
    MPI_Type_free(&type);
    MPI_Comm_free(&copy);
}

void reductions_on_gpu(void)
{
    start_gpu();
    check_user_op(1);
    check_user_op(2);
    check_padded_pairs();
    check_two_allocations();
}
