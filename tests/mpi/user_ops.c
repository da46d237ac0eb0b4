/* Reductions with a user-defined op, and with derived types. */
#include "behaviours.h"

/* Small enough for colld to gather, and too large. */
#define FEW 3
#define MANY 700
#define UNTOUCHED (-7)

/* The map x -> scale * x + shift. Composing maps does not commute. */
struct map {
    int unused;
    unsigned scale, shift;
};

static struct map then(struct map first, struct map second)
{
    return (struct map){UNTOUCHED, first.scale * second.scale, first.shift * second.scale + second.shift};
}

static void compose(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (struct map *a = left, *b = right; *count > a - (struct map *)left; a++, b++) {
        const struct map both = then(*a, *b);
        b->scale = both.scale;
        b->shift = both.shift;
    }
}

static struct map input(int rank, int index)
{
    return (struct map){UNTOUCHED, (unsigned)(3 + 2 * rank + 4 * index), (unsigned)(1 + rank + index)};
}

static struct map composed(int ranks, int index)
{
    struct map result = input(0, index);
    for (int rank = 1; rank < ranks; rank++)
        result = then(result, input(rank, index));
    return result;
}

enum reduction {
    ALLREDUCE,
    REDUCE,
    SCAN,
    EXSCAN,
    SCATTER_BLOCK,
    SCATTER,
    REDUCTIONS
};

static int invoke(enum reduction kind, const void *src, void *dst, int count, const int *counts,
                  MPI_Datatype type, MPI_Op op)
{
    switch (kind) {
    case ALLREDUCE:
        return MPI_Allreduce(src, dst, count, type, op, MPI_COMM_WORLD);
    case REDUCE:
        return MPI_Reduce(src, world_rank == 1 ? dst : NULL, count, type, op, 1, MPI_COMM_WORLD);
    case SCAN:
        return MPI_Scan(src, dst, count, type, op, MPI_COMM_WORLD);
    case EXSCAN:
        return MPI_Exscan(src, dst, count, type, op, MPI_COMM_WORLD);
    case SCATTER_BLOCK:
        return MPI_Reduce_scatter_block(src, dst, count, type, op, MPI_COMM_WORLD);
    default:
        return MPI_Reduce_scatter(src, dst, counts, type, op, MPI_COMM_WORLD);
    }
}

static void check_one(enum reduction kind, int count, bool in_place, MPI_Datatype type, MPI_Op op)
{
    static struct map src[RANKS_MAX * MANY], dst[RANKS_MAX * MANY];
    int counts[RANKS_MAX], first = 0;

    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = kind == SCATTER && rank == 1 ? 0 : count;
        first += kind >= SCATTER_BLOCK && rank < world_rank ? counts[rank] : 0;
    }
    in_place &= kind != REDUCE || world_rank == 1;
    for (int i = 0; i < LENGTH(src); i++) {
        src[i] = input(world_rank, i);
        dst[i] = in_place ? src[i] : (struct map){UNTOUCHED, 0, 0};
    }
    EXPECT(count == FEW ? OFFLOADED : USER_OP,
           invoke(kind, in_place ? MPI_IN_PLACE : src, dst, count, counts, type, op));

    const int ranks = kind == SCAN                        ? world_rank + 1
                      : kind == EXSCAN                    ? world_rank
                      : kind == REDUCE && world_rank != 1 ? 0
                                                          : world_size;
    for (int i = 0; ranks && i < counts[world_rank]; i++) {
        const struct map expected = composed(ranks, first + i);
        CHECK(memcmp(&dst[i], &expected, sizeof(expected)) == 0);
    }
}

/* One type has all of a map's fields, and the other skips the first. */
void user_ops_in_rank_order(void)
{
    MPI_Datatype types[2], pair;
    MPI_Op op;

    MPI_Op_create(compose, false, &op);
    MPI_Type_contiguous(3, MPI_INT, &types[0]);
    MPI_Type_create_indexed_block(1, 2, &(int){1}, MPI_UNSIGNED, &pair);
    MPI_Type_create_resized(pair, 0, sizeof(struct map), &types[1]);
    for (int variant = 0; variant < 8 * REDUCTIONS; variant++) {
        snprintf(context, sizeof(context), "variant %d", variant);
        MPI_Type_commit(&types[variant & 1]);
        /* Each MPI has faults of its own in large reductions in place. */
        if ((variant & 6) != 6)
            check_one((enum reduction)(variant / 8), variant & 2 ? MANY : FEW, variant & 4,
                      types[variant & 1], op);
    }
    MPI_Type_free(&pair);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
    MPI_Op_free(&op);
}

static void check_error(int count, int code, const char *words)
{
    char message[MPI_MAX_ERROR_STRING];
    count_outcome(count <= FEW + 1 ? OFFLOADED : USER_OP);
    MPI_Error_string(code, message, &(int){0});
    snprintf(context, sizeof(context), "%s", message);
    CHECK(class_of(code) == MPI_ERR_NOT_SAME && strstr(message, words));
}

/* Rank 1 is the odd one of three. */
void user_op_mismatches(void)
{
    static struct map src[2 * MANY], dst[2 * MANY];
    const bool odd = world_rank == 1;
    const MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype type;
    MPI_Op op;
    char words[64];

    MPI_Op_create(compose, false, &op);
    MPI_Type_contiguous(3, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    for (int count = FEW; count <= MANY; count += MANY - FEW) {
        snprintf(words, sizeof(words), "passed %d byte, where rank 0 passed %d", 12 * (count + 1),
                 12 * count);
        check_error(count, MPI_Allreduce(src, dst, count + odd, type, op, world), words);
        check_error(count, MPI_Reduce(src, dst, count, type, op, odd, world),
                    "passed root 1, where rank 0 passed root 0");
        check_error(count, (odd ? MPI_Scan : MPI_Exscan)(src, dst, count, type, op, world),
                    "called scan with a user-defined op");
    }
    check_error(MANY, MPI_Allreduce(src, dst, odd ? 0 : MANY, type, op, world), "passed 0 byte");
    check_error(FEW,
                odd ? MPI_Allgather(src, FEW, type, dst, FEW, type, world)
                    : MPI_Allreduce(src, dst, FEW, type, op, world),
                "called allgather, where rank 0 called allreduce");
    MPI_Type_free(&type);
    MPI_Op_free(&op);
}

/* Only rank 0's block is large enough for the shim to check that the type is dense. */
static void scatter_sums_in_place(void)
{
    static int numbers[2 * (4096 + RANKS_MAX)];
    const int counts[RANKS_MAX] = {4096, 1, 1, 1}, first = world_rank ? 4095 + world_rank : 0;
    MPI_Datatype pair;

    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    for (int i = 0; i < LENGTH(numbers); i++)
        numbers[i] = i;
    OFFLOAD(MPI_Reduce_scatter(MPI_IN_PLACE, numbers, counts, pair, MPI_SUM, MPI_COMM_WORLD));
    for (int i = 0; i < 2 * counts[world_rank]; i++)
        CHECK(numbers[i] == world_size * (2 * first + i));
    MPI_Type_free(&pair);
}

/* Rank 1 has every second element of an array, where the others have consecutive ones. */
void strided_sums(void)
{
    const int stride = world_rank == 1 ? 2 : 1;
    double src[2 * MANY], dst[2 * MANY];
    MPI_Datatype section;
    MPI_Request request;

    MPI_Type_vector(MANY, 1, stride, MPI_DOUBLE, &section);
    MPI_Type_commit(&section);
    for (int i = 0; i < LENGTH(src); i++)
        dst[i] = -(src[i] = i % stride ? 0.5 : 1 + (double)i / stride);
    OFFLOAD(MPI_Allreduce(src, dst, world_rank ? 1 : MANY, world_rank ? section : MPI_DOUBLE, MPI_SUM,
                          MPI_COMM_WORLD));
    OFFLOAD(MPI_Iscan(MPI_IN_PLACE, src, 1, section, MPI_SUM, MPI_COMM_WORLD, &request));
    MPI_Type_free(&section);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    for (int i = 0; i < stride * MANY; i++) {
        const double own = 1 + (double)i / stride;
        CHECK(i % stride ? dst[i] == -0.5 && src[i] == 0.5
                         : dst[i] == world_size * own && src[i] == (world_rank + 1) * own);
    }
    scatter_sums_in_place();
}
