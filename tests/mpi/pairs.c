/* MINLOC and MAXLOC on every pair type, whose padding belongs to the user. */
#include "behaviours.h"

#define COUNT 24

/* Few values, so that there are ties. A higher rank may have a lower index. */
static int value_of(int rank, int element)
{
    return (int)(scramble((uint64_t)element * RANKS_MAX + (uint64_t)rank) % 3) - 1;
}

static int index_of(int rank, int element)
{
    return (rank + element) % world_size - 1;
}

static int winner(MPI_Op op, int ranks, int element)
{
    int best = 0;
    for (int rank = 1; rank < ranks; rank++) {
        const int lead = (value_of(rank, element) - value_of(best, element)) * (op == MPI_MAXLOC ? 1 : -1);
        if (lead > 0 || (lead == 0 && index_of(rank, element) < index_of(best, element)))
            best = rank;
    }
    return best;
}

enum form {
    ALLREDUCE,
    IALLREDUCE,
    IN_PLACE,
    REDUCE,
    SCAN,
    REDUCE_SCATTER,
    FORMS
};

struct result {
    int first, count, ranks;
};

static struct result reduce(enum form form, const void *src, void *dst, MPI_Datatype type, MPI_Op op)
{
    const MPI_Comm world = MPI_COMM_WORLD;
    const int share = COUNT / world_size;
    MPI_Request request;

    switch (form) {
    case IALLREDUCE:
        OFFLOAD(MPI_Iallreduce(src, dst, COUNT, type, op, world, &request));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        return (struct result){0, COUNT, world_size};
    case REDUCE:
        OFFLOAD(MPI_Reduce(src, dst, COUNT, type, op, 1, world));
        return (struct result){0, world_rank == 1 ? COUNT : 0, world_size};
    case SCAN:
        OFFLOAD(MPI_Scan(src, dst, COUNT, type, op, world));
        return (struct result){0, COUNT, world_rank + 1};
    case REDUCE_SCATTER:
        OFFLOAD(MPI_Reduce_scatter_block(src, dst, share, type, op, world));
        return (struct result){world_rank * share, share, world_size};
    default:
        OFFLOAD(MPI_Allreduce(form == IN_PLACE ? MPI_IN_PLACE : src, dst, COUNT, type, op, world));
        return (struct result){0, COUNT, world_size};
    }
}

static bool is_filled(const void *start, const void *end, int filler)
{
    for (const unsigned char *byte = start; byte < (const unsigned char *)end; byte++)
        if (*byte != filler)
            return false;
    return true;
}

#define DEFINE_CHECK(handle, Value, Index) \
    static void check_##handle(enum form form, MPI_Op op) \
    { \
        struct { \
            Value value; \
            Index index; \
        } src[COUNT], dst[COUNT + 1], *inputs = form == IN_PLACE ? dst : src; \
        const int filler = 0xa0 + world_rank; \
        snprintf(context, sizeof(context), "%s, form %d", #handle, form); \
        memset(src, 0x55, sizeof(src)); \
        memset(dst, filler, sizeof(dst)); \
        for (int i = 0; i < COUNT; i++) { \
            inputs[i].value = (Value)value_of(world_rank, i); \
            inputs[i].index = (Index)index_of(world_rank, i); \
        } \
        const struct result result = reduce(form, src, dst, handle, op); \
        for (int i = 0; i < result.count; i++) { \
            const int element = result.first + i, best = winner(op, result.ranks, element); \
            CHECK(dst[i].value == value_of(best, element) && dst[i].index == index_of(best, element)); \
            CHECK(is_filled(&dst[i].value + 1, &dst[i].index, filler)); \
            CHECK(is_filled(&dst[i].index + 1, &dst[i + 1], filler)); \
        } \
        CHECK(is_filled(dst + result.count, dst + COUNT + 1, filler)); \
    }

DEFINE_CHECK(MPI_SHORT_INT, short, int)
DEFINE_CHECK(MPI_2INT, int, int)
DEFINE_CHECK(MPI_LONG_INT, long, int)
DEFINE_CHECK(MPI_FLOAT_INT, float, int)
DEFINE_CHECK(MPI_DOUBLE_INT, double, int)
DEFINE_CHECK(MPI_LONG_DOUBLE_INT, long double, int)
DEFINE_CHECK(MPI_2INTEGER, int, int)
DEFINE_CHECK(MPI_2REAL, float, float)
DEFINE_CHECK(MPI_2DOUBLE_PRECISION, double, double)

void padded_pairs(void)
{
    static void (*const checks[])(enum form, MPI_Op) = {
        check_MPI_SHORT_INT, check_MPI_2INT,       check_MPI_LONG_INT,
        check_MPI_FLOAT_INT, check_MPI_DOUBLE_INT, check_MPI_LONG_DOUBLE_INT,
        check_MPI_2INTEGER,  check_MPI_2REAL,      check_MPI_2DOUBLE_PRECISION,
    };
    for (int i = 0; i < LENGTH(checks); i++) {
        for (enum form form = ALLREDUCE; form < FORMS; form++) {
            checks[i](form, MPI_MINLOC);
            checks[i](form, MPI_MAXLOC);
        }
    }
}
