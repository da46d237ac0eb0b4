/* Chooses the path of a call on one node. */
#include "proto/local/path.h"

/* Up to this much input in total, reducing everything is faster than waiting for the others' slices. */
#define REPLICATED_BYTES_MAX (64 * KIB)
/* In a multi-node group with fewer members, the daemon reads their regions faster than they can pass it
 * slices. */
#define LENDING_MEMBERS_MIN 8
/* With lending, each member reads every other's slot. Above this many reads on one core, the daemon is
 * faster at a small call. */
#define SLOT_READS_MAX 96
/* In that case, and in multi-node groups, members do the work only of calls larger than this. */
#define LENDING_BYTES_MIN (16 * KIB)
/* Copying a smaller input takes less time than waiting until the others have read it. */
#define READ_IN_PLACE_BYTES_MIN (16 * KIB)
/* Each member maps every other's regions. */
#define READ_IN_PLACE_MEMBERS_MAX 256

bool path_lends_every_call(const struct shm_header *group)
{
    return shm_is_node_local(group) &&
           group->members * group->members <= SLOT_READS_MAX * MIN(group->cpus, group->members);
}

static bool lends(const struct shm_header *group, const struct collective_info *info, size_t bytes)
{
    if (path_lends_every_call(group))
        return true;
    if (!group->lending || group->members < LENDING_MEMBERS_MIN)
        return false;
    if (group->nodes == 1)
        return info->varied || bytes > LENDING_BYTES_MIN;
    return info->family == FAMILY_VECTOR && bytes > LENDING_BYTES_MIN;
}

/* An inline call must be replicated: its member may not be waiting, so nobody can depend on its slice. */
static enum reduce_mode divide_work(const struct shm_header *group, const struct collective_info *info,
                                    size_t bytes)
{
    if (info->family != FAMILY_VECTOR)
        return REDUCE_REPLICATED;
    if (group->nodes > 1)
        return info->reduces ? REDUCE_SLICED : REDUCE_BY_DAEMON;
    const bool small = bytes <= INLINE_BYTES || bytes * group->members <= REPLICATED_BYTES_MAX;
    return small || !info->reduces || group->members <= 2 ? REDUCE_REPLICATED : REDUCE_SLICED;
}

/* In a non-blocking call the member may not be there to copy, so only a small vector, which fits the slot
 * and the completion, goes through the shared segment. In a blocking call the member copies through the
 * segment, unless the daemon does the work and the buffer is in a region. */
static enum location locate(const struct shm_header *group, bool vector, bool lending,
                            const struct call_style *style, enum side side)
{
    if (!style->bytes[side])
        return IN_SHM;
    if (style->must_bounce[side])
        return IN_BOUNCE_BUFFER;
    if (vector && style->bytes[side] <= INLINE_BYTES)
        return style->shared[side] && side == OUTPUT && !style->blocking ? IN_REGION : IN_SHM;
    if (side == INPUT && style->aliased)
        return IN_BOUNCE_BUFFER;
    if (!style->blocking || (!vector && !blocks_fit_windows(group->size)))
        return style->shared[side] ? IN_REGION : IN_BOUNCE_BUFFER;
    return style->shared[side] && !lending ? IN_REGION : IN_SHM;
}

/* The root of a scatter has an output, but that comes from its own input. */
static bool receives_nothing(const struct collective_info *info, bool is_root)
{
    return is_root ? info->sides[INPUT].who == WHO_ROOT : info->sides[OUTPUT].who == WHO_ROOT;
}

/* If every member reduces everything, one that works in place would overwrite what others have yet to
 * read. */
static bool may_read_in_place(const struct shm_header *group, const struct path *path,
                              const struct call_style *style)
{
    if (path->reduce_mode == REDUCE_BY_DAEMON || style->bytes[INPUT] < READ_IN_PLACE_BYTES_MIN ||
        group->members == 1 || group->members > READ_IN_PLACE_MEMBERS_MAX ||
        (style->blocking ? path->needs_daemon : !path->delegates))
        return false;
    return path->buffers[INPUT] == IN_BOUNCE_BUFFER ||
           (style->shared[INPUT] && (!style->in_place || path->reduce_mode == REDUCE_SLICED));
}

struct path path_choose(const struct shm_header *group, const struct signature *signature,
                        const struct call_style *style)
{
    if (signature->fault) {
        const bool lending = path_lends_every_call(group);
        return (struct path){lending, .needs_daemon = shm_is_node_local(group) && !lending};
    }

    const struct collective_info *info = signature_info(signature);
    const size_t bytes = signature_bytes(signature) * signature_most_blocks(signature, group->size);
    const bool vector = info->family == FAMILY_VECTOR, fits = vector || blocks_fit_windows(group->size);
    struct path path = {.lending = lends(group, info, bytes)};

    path.reduce_mode = path.lending ? divide_work(group, info, bytes) : REDUCE_BY_DAEMON;
    /* Between nodes, a 16-bit AVG has partial results of twice the size. */
    const bool widens = group->nodes > 1 && signature->op == OP_AVG && types[signature->type].size == 2;
    const bool has_one_fragment = !info->varied && fits && bytes << widens <= CELL_BYTES;
    path.detaches = style->blocking && style->may_return_early && receives_nothing(info, style->is_root) &&
                    has_one_fragment && path.reduce_mode != REDUCE_SLICED;
    path.delegates =
        shm_is_node_local(group) && path.lending && !info->varied && fits && bytes >= READ_IN_PLACE_BYTES_MIN;

    for (enum side side = INPUT; side < SIDES && !path.detaches; side++)
        path.buffers[side] = locate(group, vector, path.lending, style, side);
    path.table = style->has_table && !(style->blocking && fits) ? IN_BOUNCE_BUFFER : IN_SHM;

    /* A non-blocking v form always needs the daemon. Even if this member has no data, the others would wait
     * on its counters. */
    path.needs_daemon = path.buffers[INPUT] != IN_SHM || path.buffers[OUTPUT] != IN_SHM ||
                        path.table != IN_SHM || style->signals || (info->varied && !style->blocking) ||
                        (shm_is_node_local(group) && !path.lending);

    path.fast = style->blocking && has_one_fragment && !path.detaches &&
                (path.lending ? path.reduce_mode == REDUCE_REPLICATED : vector);
    path.lists_input = !path.detaches && may_read_in_place(group, &path, style);
    return path;
}
