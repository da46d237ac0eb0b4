/* Alltoall among nodes. */
#include "daemon/algorithms/cost.h"
#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/algorithms/patterns/window.h"

#define ALLTOALLS (FOR(ALLTOALL) | FOR(ALLTOALLV))

/* Sends blocks of more than `least` bytes directly. In turn t, every node sends to the node t places
 * ahead, so no two send to the same node. */
static void send_direct(struct schedule *schedule, const struct shape *shape, size_t least)
{
    struct window window;
    window_open(&window, schedule, shape, STEP_NONE);

    for (int64_t turn = 1; turn < shape->size; turn++, window_turn(&window)) {
        const uint32_t to = node_at(shape, turn), from = node_at(shape, -turn);
        if (block_of(shape, to).length > least)
            window_transfer(&window, STEP_SEND, to, block_of(shape, to));
        if (result_of(shape, from).length > least)
            window_transfer(&window, STEP_RECEIVE, from, result_of(shape, from));
    }
}

/* Pairwise exchange (Thakur et al.), with w peers at a time.
 * Cost: (P - 1) / w rounds, P - 1 messages, n (1 - 1/P) bytes. */
static void pairwise(struct schedule *schedule, const struct shape *shape)
{
    send_direct(schedule, shape, 0);
}

const struct algorithm alltoall_pairwise = {
    "pairwise", ALLTOALLS, TRAIT_WINDOW, pairwise, direct_cost, "each block straight to its node",
};

/* In Bruck's algorithm, each round moves a block by one radix-k digit of its distance to its destination.
 * Blocks with the same digit travel in one message, and stay in its receive buffer until they move again. */
struct bundles {
    struct span landed[ROUNDS_MAX][RADIX_MAX];
};

/* Returns the location of the block for `distance`, after it has moved by the digits below `stride`. */
static struct span locate_block(const struct shape *shape, const struct bundles *bundles, uint64_t distance,
                                uint64_t stride)
{
    struct span span = block_of(shape, node_at(shape, (int64_t)distance));
    if (span.length > shape->padded)
        span.length = 0;

    for (uint64_t round = 0, lower = 1; lower < stride; round++, lower *= shape->radix) {
        const uint64_t digit = distance / lower % shape->radix;
        const uint64_t place = distance / (lower * shape->radix) * lower + distance % lower;
        if (digit)
            span = (struct span){BUFFER_SCRATCH, bundles->landed[round][digit].offset + place * shape->padded,
                                 shape->padded};
    }
    return span;
}

/* Returns how many of the distances below `size` have this digit at `stride`. */
static uint64_t bundle_blocks(uint64_t size, uint32_t radix, uint64_t stride, uint64_t digit)
{
    const uint64_t rest = size % (stride * radix);
    return size / (stride * radix) * stride +
           (rest > digit * stride ? MIN(stride, rest - digit * stride) : 0);
}

static struct span forward(struct schedule *schedule, const struct shape *shape,
                           const struct bundles *bundles, uint64_t stride, uint64_t digit, step_id after)
{
    const size_t bytes = bundle_blocks(shape->size, shape->radix, stride, digit) * shape->padded;
    const struct span out = schedule_scratch(schedule, bytes), in = schedule_scratch(schedule, bytes);
    const int64_t away = (int64_t)(digit * stride);

    const step_id packed = schedule_copy(schedule, out, NULL, 0, after);
    for (uint64_t first = digit * stride; first < shape->size; first += stride * shape->radix)
        for (uint64_t distance = first; distance < MIN(first + stride, shape->size); distance++)
            schedule_add_source(schedule, locate_block(shape, bundles, distance, stride));
    schedule_send(schedule, node_at(shape, away), out, packed);
    schedule_receive(schedule, node_at(shape, -away), in);
    return in;
}

/* Bruck's alltoall (Bruck et al.), for radix k. Blocks of up to `padded` bytes are padded to that size and
 * forwarded. Larger blocks are sent directly.
 * Cost: L rounds, (k - 1) L messages, L n (1 - 1/k) bytes. */
static void bruck(struct schedule *schedule, const struct shape *shape)
{
    struct bundles bundles;
    step_id ready = STEP_NONE;
    uint64_t stride = 1;

    for (uint32_t round = 0; stride < shape->size; round++, stride *= shape->radix) {
        const step_id first = schedule_mark(schedule);
        const uint64_t digits = MIN(shape->radix, howmany(shape->size, stride));
        for (uint64_t digit = 1; digit < digits; digit++)
            bundles.landed[round][digit] = forward(schedule, shape, &bundles, stride, digit, ready);
        ready = schedule_join(schedule, first, ready);
    }
    for (uint32_t distance = 1; distance < shape->size; distance++) {
        const struct span result = result_of(shape, node_at(shape, -(int64_t)distance));
        struct span arrived = locate_block(shape, &bundles, distance, stride);
        arrived.length = result.length;
        if (result.length && result.length <= shape->padded)
            schedule_copy(schedule, result, &arrived, 1, ready);
    }
    send_direct(schedule, shape, shape->padded);
}

static struct cost bruck_cost(const struct cost_params *params)
{
    uint64_t peers = 0, blocks = 0;
    for (uint64_t stride = 1; stride < params->size; stride *= params->radix) {
        peers += MIN(params->radix - 1, (params->size - 1) / stride);
        blocks += params->size - bundle_blocks(params->size, params->radix, stride, 0);
    }

    const double bytes = (double)blocks * params->bytes / params->size;
    return (struct cost){logarithm(params->size, params->radix), (double)peers, bytes,
                         .worked = bytes + others(params) * params->bytes};
}

const struct algorithm alltoall_bruck = {
    "bruck", ALLTOALLS,  TRAIT_RADIX | TRAIT_PADS_ALL,
    bruck,   bruck_cost, "pads every block to the largest, and forwards them in parcels",
};

/* The cost function covers only the padded blocks. padded_cost in model.c adds the large ones. */
const struct algorithm alltoall_hybrid = {
    "hybrid", ALLTOALLS,  TRAIT_RADIX | TRAIT_WINDOW | TRAIT_PADS_SMALL,
    bruck,    bruck_cost, "small blocks padded and forwarded, large ones direct",
};

typedef struct span block_finder(const struct shape *shape, uint32_t node);

/* One-sided pairwise exchange: one put or get per peer, w at a time.
 * Cost: (P - 1) / w rounds, P - 1 messages, n (1 - 1/P) bytes. */
static void access_all(struct schedule *schedule, const struct shape *shape, enum step_kind kind,
                       block_finder *moved, block_finder *exposed)
{
    struct window window;
    window_open(&window, schedule, shape, STEP_NONE);

    for (uint32_t turn = 1; turn < shape->size; turn++, window_turn(&window))
        window_transfer(&window, kind, node_at(shape, turn), moved(shape, node_at(shape, turn)));
    for (uint32_t node = 0; node < shape->size; node++)
        if (node != shape->self && exposed(shape, node).length)
            schedule_transfer(schedule, STEP_EXPOSE, node, exposed(shape, node), STEP_NONE);
}

static void put(struct schedule *schedule, const struct shape *shape)
{
    access_all(schedule, shape, STEP_PUT, block_of, result_of);
}

const struct algorithm alltoall_put = {
    "put", ALLTOALLS, TRAIT_WINDOW | TRAIT_ONE_SIDED, put, direct_cost, "writes each block to its node",
};

static void get(struct schedule *schedule, const struct shape *shape)
{
    access_all(schedule, shape, STEP_GET, result_of, block_of);
}

const struct algorithm alltoall_get = {
    "get", ALLTOALLS, TRAIT_WINDOW | TRAIT_ONE_SIDED, get, direct_cost, "reads each block from its node",
};
