/* Chooses a call's algorithm, and divides the call into segments. */
#include "daemon/engine/op/plan.h"

#define SEGMENT_BYTES_ON_ONE_NODE (256 * KIB)
/* Limits a segment's memory where that exceeds its volume: in scans, and in padded alltoalls. */
#define FOOTPRINT_BYTES_MAX (4 * MIB)
/* Below this volume, copying from and to regions takes less time than a commit. */
#define MAPPED_REGION_BYTES_MIN (256 * KIB)
/* Below this volume, so does copying to the redo log. */
#define LARGE_BYTES_MIN (512 * KIB)
#define CONTENDED_BYTES_IN_FLIGHT (4 * MIB)

static struct call_size call_size_of(const struct members *members, const struct vcoll_totals *totals)
{
    const struct local_call *call = &members->call;
    const struct rank_map *rank_map = &members->rank_map;
    const struct collective_info *info = signature_info(&call->signature);
    const uint64_t size = members->shm->header.size, in = call->reduction.in_size,
                   out = call->reduction.out_size;
    struct call_size sizes = {call->signature.collective, rank_map->nodes, .total = UINT64_MAX};

    if (info->varied) {
        sizes.size = totals->size * in;
        sizes.volume = totals->volume * out;
        sizes.largest = totals->largest * in;
        return sizes;
    }

    sizes.size = call->bytes;
    sizes.volume = sizes.total = call->bytes / in * out;
    if (info->family == FAMILY_SCAN)
        sizes.volume *= rank_map->most_runs;
    if (info->family == FAMILY_ALLTOALL) {
        sizes.volume *= rank_map->most_members;
        sizes.total *= size;
        sizes.largest = sizes.volume / size * rank_map->most_members;
    }
    return sizes;
}

static struct choice choice_of(struct planner *planner, const struct call_size *sizes)
{
    struct decision *last = &planner->last[sizes->collective];
    if (sizes->nodes == 1)
        return (struct choice){.depth = 1, .segment_bytes = SEGMENT_BYTES_ON_ONE_NODE};

    if (memcmp(&last->sizes, sizes, sizeof(*sizes)) != 0)
        *last = (struct decision){*sizes, choose(planner->tuning, sizes)};

    /* When users compete for the network, each segment takes longer. A user gets its fair share only if it
     * has enough data in flight, so deepen the pipeline. */
    struct choice choice = last->choice;
    while (planner->contended && choice.depth < DEPTH_MAX &&
           (choice.depth + 1) * choice.segment_bytes <= CONTENDED_BYTES_IN_FLIGHT)
        choice.depth++;
    return choice;
}

static uint64_t footprint_of(const struct members *members, const struct call_size *sizes,
                             const struct choice *choice)
{
    if (signature_info(&members->call.signature)->family == FAMILY_SCAN)
        return sizes->size * members->rank_map.most_members;
    return choice->padded_max == UINT64_MAX ? sizes->largest * sizes->nodes : 0;
}

/* Returns the most bytes that one node sends to another in a segment. Each pair of ranks may round its
 * part up in each fragment. */
static size_t largest_piece(const struct members *members, const struct call_size *sizes,
                            const struct plan *plan)
{
    const uint64_t pairs = (uint64_t)members->rank_map.most_members * members->rank_map.most_members;
    return MIN(sizes->largest,
               howmany(sizes->largest, plan->segments) + pairs * plan->segment_fragments * PIECE_UNIT);
}

static uint64_t cut_blocks(struct members *members, const struct call_size *sizes, uint64_t largest_block,
                           struct plan *plan)
{
    members->call.bytes = sizes->size;
    const uint64_t fewest = blocks_fewest_fragments(&members->call);
    if (plan->piggybacks)
        return fewest;

    plan->segments = MAX(howmany(sizes->volume, plan->choice.segment_bytes),
                         howmany(footprint_of(members, sizes, &plan->choice), FOOTPRINT_BYTES_MAX));
    /* A block is never split into parts smaller than PIECE_UNIT, so further segments would be empty. */
    plan->segments = MIN(plan->segments, howmany(largest_block, PIECE_UNIT));
    plan->segments = MAX(plan->segments, 1);
    plan->segment_fragments = howmany(fewest, plan->segments);
    plan->padded = MAX(MIN(largest_piece(members, sizes, plan), plan->choice.padded_max), 1);
    return plan->segments * plan->segment_fragments;
}

/* A full segment must have elements for every node, so that its peers include those of the last segment. */
static void cut_vector(const struct local_call *call, size_t nodes, struct plan *plan)
{
    plan->segment_fragments = MAX(plan->choice.segment_bytes / CELL_BYTES, howmany(2 * nodes, call->stride));
    plan->segments = howmany(call->fragments, plan->segment_fragments);
}

/* The log holds the segments in flight, and two intervals, so that a node need not wait for an exchange of
 * progress. On one node, a segment is delivered before the next is collected. */
static void size_log(const struct planner *planner, const struct members *members,
                     const struct call_size *sizes, struct plan *plan)
{
    const uint64_t interval = planner->last[sizes->collective].choice.depth;
    const bool is_large = sizes->nodes > 1 &&
                          MAX(sizes->volume, footprint_of(members, sizes, &plan->choice)) >= LARGE_BYTES_MIN;

    /* A get that follows the failure of its target's group may read anything. */
    plan->always_commits = is_large || plan->is_one_sided;
    plan->progress_interval = is_large && plan->segments > 3 * interval ? interval : 0;
    plan->logged_segments = sizes->nodes == 1 ? 1 : plan->progress_interval ? 3 * interval : plan->segments;
}

struct plan plan_make(struct planner *planner, struct members *members, const struct vcoll_totals *totals)
{
    const struct local_call *call = &members->call;
    const struct call_size sizes = call_size_of(members, totals);
    struct plan plan = {.piggybacks = true, .root = members->rank_map.node_of[call->signature.root]};

    if (sizes.size) {
        plan.choice = choice_of(planner, &sizes);
        plan.piggybacks = plan.choice.algorithm == &piggyback;
        plan.is_one_sided = sizes.nodes > 1 && plan.choice.algorithm->traits & TRAIT_ONE_SIDED;
        plan.has_rendezvous = sizes.nodes > 1 && plan.choice.rendezvous_bytes <= sizes.volume;
        plan.maps_regions =
            !plan.is_one_sided && (sizes.nodes == 1 || sizes.volume >= MAPPED_REGION_BYTES_MIN);
    }
    if (!local_is_vector(call)) {
        const uint64_t largest =
            signature_info(&call->signature)->varied ? totals->block : call->signature.count;
        members_set_fragments(members, cut_blocks(members, &sizes, largest * call->reduction.in_size, &plan));
    } else {
        members_set_fragments(members, call->fragments);
        if (!plan.piggybacks)
            cut_vector(call, sizes.nodes, &plan);
    }
    if (!plan.piggybacks)
        size_log(planner, members, &sizes, &plan);
    return plan;
}
