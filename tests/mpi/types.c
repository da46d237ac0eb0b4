/* Moves data whose types the random calls do not reach. */
#include "behaviours.h"

/* Of each `extent` bytes, the first `head` are data, and so is an int at `tail` unless that is 0. */
struct named {
    MPI_Datatype type;
    int extent, head, tail;
};

#define WHOLE(handle, Type) handle, sizeof(Type), sizeof(Type), 0

static void check_named_type(const struct named *named)
{
    enum {
        COUNT = 5,
        BYTES = COUNT * 32
    };
    _Alignas(long double) unsigned char src[BYTES], dst[RANKS_MAX * BYTES + 1];
    const int block = COUNT * named->extent;
    int length;
    MPI_Type_get_name(named->type, context, &length);

    for (int at = 0; at < BYTES; at++)
        src[at] = (unsigned char)((at + 7 * world_rank) % 200);
    memset(dst, 0xee, sizeof(dst));
    OFFLOAD(MPI_Allgather(src, COUNT, named->type, dst, COUNT, named->type, MPI_COMM_WORLD));
    for (int at = 0; at < LENGTH(dst); at++) {
        const int from = at / block, within = at % named->extent;
        const bool in_tail = named->tail && within >= named->tail && within < named->tail + (int)sizeof(int);
        const bool is_data = from < world_size && (within < named->head || in_tail);
        CHECK(dst[at] == (is_data ? (at % block + 7 * from) % 200 : 0xee));
    }
}

void every_named_type(void)
{
    static const struct named types[] = {
        {WHOLE(MPI_CHAR, char)},
        {WHOLE(MPI_CHARACTER, char)},
        {WHOLE(MPI_BYTE, char)},
        {WHOLE(MPI_PACKED, char)},
        {WHOLE(MPI_WCHAR, wchar_t)},
        {WHOLE(MPI_SHORT, short)},
        {WHOLE(MPI_FLOAT, float)},
        {WHOLE(MPI_AINT, MPI_Aint)},
        {WHOLE(MPI_C_DOUBLE_COMPLEX, double[2])},
        {WHOLE(MPI_REAL16, char[16])},
        {WHOLE(MPI_COMPLEX32, char[32])},
        {MPI_FLOAT_INT, 8, 4, 4},
        {MPI_SHORT_INT, 8, 2, 4},
        {MPI_DOUBLE_INT, 16, 8, 8},
        {MPI_LONG_INT, 16, 8, 8},
        {MPI_LONG_DOUBLE_INT, 32, 16, 16},
    };
    for (int i = 0; i < LENGTH(types); i++)
        check_named_type(&types[i]);
}

/* One signature, a double and an int, in three layouts. Each rank is the root with each. */
void mixed_structs(void)
{
    struct record {
        int index;
        char own;
        double value;
    } records[3];
    struct {
        double value;
        int index, own;
    } pairs[3];
    char packed[256];

    MPI_Datatype record_type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){offsetof(struct record, value), 0},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &record_type);
    MPI_Type_commit(&record_type);

    for (int round = 0; round < 3 * world_size; round++) {
        const int root = round / 3, layout = (round + world_rank) % 3, known = world_rank == root;
        int bytes = 0;
        for (int i = 0; i < 3; i++) {
            records[i].value = pairs[i].value = known * (round + i + 0.5);
            records[i].index = pairs[i].index = known * (round - i);
            records[i].own = (char)(pairs[i].own = world_rank);
        }
        MPI_Pack(records, 3, record_type, packed, sizeof(packed), &bytes, MPI_COMM_WORLD);

        if (layout == 0) {
            OFFLOAD(MPI_Bcast(pairs, 3, MPI_DOUBLE_INT, root, MPI_COMM_WORLD));
        } else if (layout == 1) {
            OFFLOAD(MPI_Bcast(records, 3, record_type, root, MPI_COMM_WORLD));
        } else {
            OFFLOAD(MPI_Bcast(packed, bytes, MPI_PACKED, root, MPI_COMM_WORLD));
            MPI_Unpack(packed, bytes, &(int){0}, records, 3, record_type, MPI_COMM_WORLD);
        }
        for (int i = 0; i < 3; i++) {
            CHECK((layout ? records[i].value : pairs[i].value) == round + i + 0.5);
            CHECK((layout ? records[i].index : pairs[i].index) == round - i);
            CHECK(records[i].own == world_rank && pairs[i].own == world_rank);
        }
    }
    MPI_Type_free(&record_type);
}

/* MPI gives a freed type's handle to the next type. */
void reused_handles(void)
{
    for (int round = 0; round < 30; round++) {
        const int stride = 1 + round % 3, count = 2 + round % 4;
        int numbers[16];
        MPI_Datatype type;
        MPI_Type_vector(count, 1, stride, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int i = 0; i < LENGTH(numbers); i++)
            numbers[i] = 100 * world_rank + i;
        OFFLOAD(MPI_Bcast(numbers, 1, type, 0, MPI_COMM_WORLD));
        for (int i = 0; i < LENGTH(numbers); i++)
            CHECK(numbers[i] == (i % stride == 0 && i / stride < count ? i : 100 * world_rank + i));
        MPI_Type_free(&type);
    }
}

void empty_type(void)
{
    const int none[RANKS_MAX] = {0}, ones[] = {1, 1, 1, 1}, threes[] = {3, 3, 3, 3}, places[] = {0, 1, 2, 3};
    int src[RANKS_MAX], dst[RANKS_MAX];
    MPI_Datatype empty;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    for (int rank = 0; rank < world_size; rank++) {
        src[rank] = 10 * world_rank + rank;
        dst[rank] = -1;
    }

    OFFLOAD(MPI_Alltoallv(src, threes, places, empty, dst, none, places, MPI_INT, MPI_COMM_WORLD));
    for (int rank = 0; rank < world_size; rank++)
        CHECK(dst[rank] == -1);
    OFFLOAD(MPI_Alltoallv(src, ones, places, MPI_INT, dst, ones, places, MPI_INT, MPI_COMM_WORLD));
    for (int rank = 0; rank < world_size; rank++)
        CHECK(dst[rank] == 10 * rank + world_rank);
    MPI_Type_free(&empty);
}

void different_types(void)
{
    static int numbers[300000];
    MPI_Datatype triple;
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);

    if (world_rank == 0) {
        for (int i = 0; i < LENGTH(numbers); i++)
            numbers[i] = i;
        OFFLOAD(MPI_Bcast(numbers, LENGTH(numbers) / 3, triple, 0, MPI_COMM_WORLD));
    } else {
        OFFLOAD(MPI_Bcast(numbers, LENGTH(numbers), MPI_INT, 0, MPI_COMM_WORLD));
    }
    for (int i = 0; i < LENGTH(numbers); i++)
        CHECK(numbers[i] == i);
    MPI_Type_free(&triple);
}

/* One element holds more bytes than MPI_Pack can count. */
void huge_type(void)
{
    const int rows = 2100, row = 1 << 17, stride = row + 1;
    const long length = (long)rows * stride;
    long *numbers = malloc((size_t)length * sizeof(long));
    CHECK(numbers);
    for (long i = 0; i < length; i++)
        numbers[i] = world_rank == 0 ? i : -1;

    MPI_Datatype type;
    MPI_Type_vector(rows, row, stride, MPI_LONG, &type);
    MPI_Type_commit(&type);
    OFFLOAD(MPI_Bcast(numbers, 1, type, 0, MPI_COMM_WORLD));
    for (long i = 0; i < length; i++)
        CHECK(numbers[i] == (world_rank == 0 || i % stride < row ? i : -1));
    MPI_Type_free(&type);
    free(numbers);
}

/* The standard forbids this, but MPI lets it pass, and MPICH's own tests do it. */
void overlapping_blocks(void)
{
    const int own[] = {7, 7};
    int all[3] = {0}, counts[RANKS_MAX], offsets[RANKS_MAX];
    for (int i = 0; i < world_size; i++) {
        counts[i] = LENGTH(own);
        offsets[i] = i % 2;
    }
    OFFLOAD(MPI_Allgatherv(own, LENGTH(own), MPI_INT, all, counts, offsets, MPI_INT, MPI_COMM_WORLD));
    CHECK(all[0] == 7 && all[1] == 7 && all[2] == 7);
}
