/* Seeded random calls of every collective. SEED and ROUNDS in the environment choose others. */
#include "buffers.h"

#define IN_FLIGHT_MAX 4
#define SHORT_SCALES 6

enum collective {
    BARRIER,
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE,
    ALLREDUCE,
    SCAN,
    EXSCAN,
    REDUCE_SCATTER_BLOCK,
    REDUCE_SCATTER,
    COLLECTIVES,
};

/* Who has a buffer, and whether it has a block for each rank. */
enum holding {
    NONE,
    ONE,
    EACH_RANK,
    ROOT_ONE,
    ROOT_EACH_RANK
};

static const struct traits {
    const char *name;
    enum holding src, dst;
    enum spacing spacing;
} traits[COLLECTIVES] = {
    [BARRIER] = {"barrier", NONE, NONE, BACK_TO_BACK},
    [BCAST] = {"bcast", ROOT_ONE, ONE, BACK_TO_BACK},
    [GATHER] = {"gather", ONE, ROOT_EACH_RANK, BACK_TO_BACK},
    [GATHERV] = {"gatherv", ONE, ROOT_EACH_RANK, DISPLACED},
    [SCATTER] = {"scatter", ROOT_EACH_RANK, ONE, BACK_TO_BACK},
    [SCATTERV] = {"scatterv", ROOT_EACH_RANK, ONE, DISPLACED},
    [ALLGATHER] = {"allgather", ONE, EACH_RANK, BACK_TO_BACK},
    [ALLGATHERV] = {"allgatherv", ONE, EACH_RANK, DISPLACED},
    [ALLTOALL] = {"alltoall", EACH_RANK, EACH_RANK, BACK_TO_BACK},
    [ALLTOALLV] = {"alltoallv", EACH_RANK, EACH_RANK, DISPLACED},
    [ALLTOALLW] = {"alltoallw", EACH_RANK, EACH_RANK, EACH_ITS_OWN},
    [REDUCE] = {"reduce", ONE, ROOT_ONE, BACK_TO_BACK},
    [ALLREDUCE] = {"allreduce", ONE, ONE, BACK_TO_BACK},
    [SCAN] = {"scan", ONE, ONE, BACK_TO_BACK},
    [EXSCAN] = {"exscan", ONE, ONE, BACK_TO_BACK},
    [REDUCE_SCATTER_BLOCK] = {"reduce_scatter_block", EACH_RANK, ONE, BACK_TO_BACK},
    [REDUCE_SCATTER] = {"reduce_scatter", EACH_RANK, ONE, BACK_TO_BACK},
};

struct call {
    /* The same on every rank. */
    uint64_t seed;
    enum collective collective;
    int size, root, scale;
    bool blocking, persistent, in_place;

    MPI_Comm comm;
    int rank;
    bool wide;
    struct buffer src, dst;
    MPI_Request request;
};

static bool reduces(const struct call *call)
{
    return call->collective >= REDUCE;
}

static bool has_each_rank(enum holding holding)
{
    return holding == EACH_RANK || holding == ROOT_EACH_RANK;
}

static int blocks_held(const struct call *call, enum holding holding)
{
    if (holding == NONE || (holding >= ROOT_ONE && call->rank != call->root))
        return 0;
    return has_each_rank(holding) ? call->size : 1;
}

/* How many ints go from one rank to another. */
static int ints_between(const struct call *call, int from, int to)
{
    const struct traits *kind = &traits[call->collective];
    const bool varies = kind->spacing != BACK_TO_BACK || call->collective == REDUCE_SCATTER;
    from = varies && has_each_rank(kind->dst) ? from : 0;
    to = varies && has_each_rank(kind->src) ? to : 0;

    /* An exchange in place is symmetric. */
    const int pair = call->in_place ? (1 << from) + (1 << to) : from * RANKS_MAX + to;
    return LAYOUT_INTS_MAX * (int)(scramble(call->seed * 31 + (uint64_t)pair) % (uint64_t)call->scale);
}

static int input(const struct call *call, int from, int to, int index)
{
    const int block = has_each_rank(traits[call->collective].src) ? to : 0;
    return (int)(call->seed % 1000) + (from << 24) + (block << 20) + index * (from + 1);
}

static int output(const struct call *call, int from, int index)
{
    if (!reduces(call))
        return input(call, from, call->rank, index);

    const bool scans = call->collective == SCAN || call->collective == EXSCAN;
    const int terms = scans ? call->rank + (call->collective == SCAN) : call->size;
    int sum = 0;
    for (int term = 0; term < terms; term++)
        sum += input(call, term, call->rank, index);
    return sum;
}

static int source_of(const struct call *call, int block)
{
    return has_each_rank(traits[call->collective].dst) ? block : call->root;
}

/* Which buffer, if either, this rank replaces with MPI_IN_PLACE. A bcast's root has only the one. */
static struct buffer *replaced(struct call *call)
{
    const struct traits *kind = &traits[call->collective];
    if (call->collective == BCAST)
        return call->rank == call->root ? &call->src : NULL;
    if (!call->in_place || !blocks_held(call, kind->src) || !blocks_held(call, kind->dst))
        return NULL;
    return kind->src == ROOT_EACH_RANK ? &call->dst : &call->src;
}

static void draw_buffers(struct call *call, uint64_t *state)
{
    const struct traits *kind = &traits[call->collective];
    struct buffer_shape src = {
        .blocks = blocks_held(call, kind->src), .plain = reduces(call), .wide = call->wide};
    struct buffer_shape dst = src;
    dst.blocks = blocks_held(call, kind->dst);
    src.spacing = has_each_rank(kind->src) ? kind->spacing : BACK_TO_BACK;
    dst.spacing = has_each_rank(kind->dst) ? kind->spacing : BACK_TO_BACK;
    for (int block = 0; block < call->size; block++) {
        src.ints[block] = ints_between(call, call->rank, block);
        dst.ints[block] = ints_between(call, source_of(call, block), call->rank);
    }

    struct buffer *absent = replaced(call);
    if (absent == &call->src && reduces(call))
        dst = src;
    if (absent)
        (absent == &call->src ? &src : &dst)->blocks = 0;
    buffer_draw(&call->src, &src, state);
    buffer_draw(&call->dst, &dst, state);
    if (absent)
        absent->pointer = MPI_IN_PLACE;
}

static void write_inputs(struct call *call)
{
    const struct traits *kind = &traits[call->collective];
    const bool in_dst = replaced(call) == &call->src;
    const int first = in_dst && !has_each_rank(kind->src) && has_each_rank(kind->dst) ? call->rank : 0;

    for (int block = 0; block < blocks_held(call, kind->src); block++) {
        const int ints = ints_between(call, call->rank, block);
        for (int i = 0; i < ints; i++)
            buffer_put(in_dst ? &call->dst : &call->src, first + block, i, input(call, call->rank, block, i));
    }
    buffer_upload(&call->src);
    buffer_upload(&call->dst);
}

static void expect_outputs(struct call *call)
{
    /* MPI leaves undefined what follows a reduce_scatter's result in place, and rank 0's exscan. */
    const bool undefined = call->collective == EXSCAN && call->rank == 0;
    if (reduces(call) && (undefined || call->in_place))
        for (int block = 0; block < call->dst.blocks; block++)
            for (int i = 0; i < call->dst.narrow.counts[block]; i++)
                buffer_ignore(&call->dst, block, i);
    if (undefined || replaced(call) == &call->dst)
        return;

    for (int block = 0; block < blocks_held(call, traits[call->collective].dst); block++) {
        const int from = source_of(call, block), ints = ints_between(call, from, call->rank);
        for (int i = 0; i < ints; i++)
            buffer_expect(&call->dst, block, i, output(call, from, i));
    }
}

#define EITHER(blocking_name, other_name, persistent_name, ...) \
    (call->blocking     ? blocking_name(__VA_ARGS__, call->comm) \
     : call->persistent ? persistent_name(__VA_ARGS__, call->comm, MPI_INFO_NULL, &call->request) \
                        : other_name(__VA_ARGS__, call->comm, &call->request))
#define NARROW(Name, name, ...) EITHER(MPI_##Name, MPI_I##name, PERSISTENT(Name), __VA_ARGS__)
#if MPI_VERSION >= 4
#define FORMS(Name, name, ...) \
    (call->wide ? EITHER(MPI_##Name##_c, MPI_I##name##_c, MPI_##Name##_init_c, __VA_ARGS__) \
                : NARROW(Name, name, __VA_ARGS__))
#else
#define FORMS NARROW
#endif
#define PLAIN(buffer) (buffer)->pointer, (buffer)->count, (buffer)->type
#define V_FORM(buffer) (buffer)->pointer, (buffer)->counts, (buffer)->displacements, (buffer)->type
#define W_FORM(buffer) (buffer)->pointer, (buffer)->counts, (buffer)->displacements, (buffer)->types
#define SUM(amount) src->pointer, dst->pointer, amount, MPI_INT, MPI_SUM

static int invoke(struct call *call)
{
    const struct buffer *src = &call->src, *dst = &call->dst, *inputs = src->blocks ? src : dst;
    switch (call->collective) {
    case BCAST:
        return FORMS(Bcast, bcast, PLAIN(dst), call->root);
    case GATHER:
        return FORMS(Gather, gather, PLAIN(src), PLAIN(dst), call->root);
    case GATHERV:
        return FORMS(Gatherv, gatherv, PLAIN(src), V_FORM(dst), call->root);
    case SCATTER:
        return FORMS(Scatter, scatter, PLAIN(src), PLAIN(dst), call->root);
    case SCATTERV:
        return FORMS(Scatterv, scatterv, V_FORM(src), PLAIN(dst), call->root);
    case ALLGATHER:
        return FORMS(Allgather, allgather, PLAIN(src), PLAIN(dst));
    case ALLGATHERV:
        return FORMS(Allgatherv, allgatherv, PLAIN(src), V_FORM(dst));
    case ALLTOALL:
        return FORMS(Alltoall, alltoall, PLAIN(src), PLAIN(dst));
    case ALLTOALLV:
        return FORMS(Alltoallv, alltoallv, V_FORM(src), V_FORM(dst));
    case ALLTOALLW:
        return FORMS(Alltoallw, alltoallw, W_FORM(src), W_FORM(dst));
    case REDUCE:
        return FORMS(Reduce, reduce, SUM(inputs->count), call->root);
    case ALLREDUCE:
        return FORMS(Allreduce, allreduce, SUM(inputs->count));
    case SCAN:
        return FORMS(Scan, scan, SUM(inputs->count));
    case EXSCAN:
        return FORMS(Exscan, exscan, SUM(inputs->count));
    case REDUCE_SCATTER_BLOCK:
        return FORMS(Reduce_scatter_block, reduce_scatter_block, SUM(inputs->count));
    case REDUCE_SCATTER:
        return FORMS(Reduce_scatter, reduce_scatter, SUM(inputs->counts));
    default:
        if (call->persistent)
            return PERSISTENT(Barrier)(call->comm, MPI_INFO_NULL, &call->request);
        return call->blocking ? MPI_Barrier(call->comm) : MPI_Ibarrier(call->comm, &call->request);
    }
}

static void describe(const struct call *call)
{
    snprintf(context, sizeof(context), "call %llu: %s%s%s%s, rank %d of %d, root %d",
             (unsigned long long)call->seed, call->blocking ? "" : "i", traits[call->collective].name,
             call->wide ? "_c" : "", call->in_place ? " in place" : "", call->rank, call->size, call->root);
}

enum forms {
    ANY_FORM,
    BLOCKING,
    NON_BLOCKING,
    PERSISTENT_FORM
};

/* A persistent call is only initialized. */
static void start(struct call *call, MPI_Comm comm, uint64_t seed, enum forms forms)
{
    static const int scales[] = {2, 2, 3, 4, 4, 30, 30, 30, 300, 300, 1000, 10000};
    uint64_t common = scramble(seed), own = scramble(common + (uint64_t)world_rank + 1);

    *call = (struct call){.seed = seed, .comm = comm, .request = MPI_REQUEST_NULL};
    MPI_Comm_size(comm, &call->size);
    MPI_Comm_rank(comm, &call->rank);
    call->collective = seed % COLLECTIVES;
    call->root = draw(&common, call->size);
    call->scale = scales[draw(&common, forms == BLOCKING ? SHORT_SCALES : LENGTH(scales))];
    call->blocking = (draw(&common, 2) && forms == ANY_FORM) || forms == BLOCKING;
    call->persistent = forms == PERSISTENT_FORM;
    /* Open MPI cannot initialize an exchange in place that is empty on some rank. */
    call->in_place = draw(&common, 3) == 0 &&
                     !(call->persistent && traits[call->collective].src == EACH_RANK && !reduces(call));
    call->wide = draw(&own, 3) == 0 && MPI_VERSION >= 4;

    describe(call);
    draw_buffers(call, &own);
    if (call->persistent) {
        CHECK(invoke(call) == MPI_SUCCESS);
    } else {
        write_inputs(call);
        OFFLOAD(invoke(call));
    }
    if (draw(&own, 2)) {
        buffer_free_types(&call->src);
        buffer_free_types(&call->dst);
    }
}

static void finish(struct call *call)
{
    describe(call);
    CHECK(MPI_Wait(&call->request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    buffer_download(&call->src);
    buffer_download(&call->dst);
    expect_outputs(call);
    buffer_check(&call->src);
    buffer_check(&call->dst);
}

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : fallback;
}

void random_calls(void)
{
    MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_WORLD, MPI_COMM_NULL};
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &comms[2]);

    uint64_t seed = setting("SEED", 1) * 1000000, common = seed, own = scramble(seed + (uint64_t)world_rank);
    for (uint64_t round = setting("ROUNDS", world_size == 2 ? 1000 : 300); round > 0; round--) {
        struct call calls[IN_FLIGHT_MAX];
        const int count = 1 + draw(&common, IN_FLIGHT_MAX), first = draw(&own, count);
        for (int i = 0; i < count; i++)
            start(&calls[i], comms[draw(&common, LENGTH(comms))], seed++, ANY_FORM);
        for (int i = 0; i < count; i++)
            finish(&calls[(first + i) % count]);
    }
    MPI_Comm_free(&comms[2]);
}

/* For watch mode. Both MPIs have faults in the other forms, and MPICH 4.0 in long messages with gaps. */
void random_blocking_calls(void)
{
    for (uint64_t seed = 0; seed < 10 * (uint64_t)COLLECTIVES; seed++) {
        struct call call;
        start(&call, MPI_COMM_WORLD, seed, BLOCKING);
        finish(&call);
    }
}

/* Each call runs twice, and each rank starts them in an order of its own. */
void random_persistent_calls(void)
{
    uint64_t seed = setting("SEED", 1) * 1000000, own = scramble(seed + (uint64_t)world_rank);

    for (uint64_t round = setting("ROUNDS", 50); round > 0; round--) {
        struct call calls[IN_FLIGHT_MAX];
        for (int i = 0; i < IN_FLIGHT_MAX; i++)
            start(&calls[i], MPI_COMM_WORLD, seed++, PERSISTENT_FORM);
        for (int run = 0; run < 2; run++) {
            for (int i = 0, first = draw(&own, IN_FLIGHT_MAX); i < IN_FLIGHT_MAX; i++) {
                write_inputs(&calls[(first + i) % IN_FLIGHT_MAX]);
                OFFLOAD(MPI_Start(&calls[(first + i) % IN_FLIGHT_MAX].request));
            }
            for (int i = 0; i < IN_FLIGHT_MAX && run == 0; i++)
                CHECK(MPI_Wait(&calls[i].request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
        }
        for (int i = 0; i < IN_FLIGHT_MAX; i++) {
            finish(&calls[i]);
            MPI_Request_free(&calls[i].request);
        }
    }
}

/* Each rank posts all its calls before the next rank posts any. */
void late_ranks(void)
{
    static struct call calls[6 * COLLECTIVES];
    char name[32];
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);

    snprintf(name, sizeof(name), "posted%d", world_rank - 1);
    if (world_rank > 0)
        await(name);
    for (int i = 0; i < LENGTH(calls); i++)
        start(&calls[i], i % 2 ? copy : MPI_COMM_WORLD, (uint64_t)i, NON_BLOCKING);
    if (world_rank < world_size - 1) {
        int done;
        CHECK(calls[0].collective == BARRIER);
        CHECK(MPI_Test(&calls[0].request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done);
    }
    snprintf(name, sizeof(name), "posted%d", world_rank);
    announce(name);

    for (int i = LENGTH(calls) - 1; i >= 0; i--)
        finish(&calls[i]);
    MPI_Comm_free(&copy);
}
