/* Linked between colld-bench and libcolld to corrupt the last rank's float32 calls, as $FAULT specifies. */
#include <colld.h>
#include <string.h>

#include "proto/base/base.h"

#define WRAP(name) __typeof__(colld_##name) __real_colld_##name, __wrap_colld_##name

WRAP(allgather);
WRAP(allreduce);
WRAP(alltoallv);
WRAP(bcast);
WRAP(gatherv);
WRAP(reduce);
WRAP(reduce_scatterv);
WRAP(scan);
WRAP(scatter);
WRAP(start);

static float elsewhere[MIB];

static bool is_chosen(const char *fault)
{
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

/* Other types carry the benchmark's own figures. */
static bool fault_applies(const char *fault, const colld_group *group, colld_type type)
{
    return is_chosen(fault) && type == COLLD_FLOAT32 && colld_rank(group) == colld_size(group) - 1;
}

static void corrupt(const colld_group *group, colld_type type, float *results, size_t count)
{
    if (fault_applies("last_bit", group, type))
        *(unsigned char *)&results[count - 1] ^= 1;
    if (fault_applies("misplaced", group, type))
        memcpy(results + count / 2, results, count / 2 * sizeof(float));
}

static size_t end_of(const colld_group *group, const size_t *counts, const size_t *offsets)
{
    const int last = colld_size(group) - 1;
    return offsets[last] + counts[last];
}

colld_status __wrap_colld_allgather(colld_group *group, const void *src, void *dst, size_t count,
                                    colld_type type, colld_request **request)
{
    const colld_status status = __real_colld_allgather(group, src, dst, count, type, request);
    corrupt(group, type, dst, count * colld_size(group));
    return status;
}

colld_status __wrap_colld_allreduce(colld_group *group, const void *src, void *dst, size_t count,
                                    colld_type type, colld_op op, colld_request **request)
{
    if (fault_applies("unwritten", group, type)) {
        src = src == COLLD_IN_PLACE ? dst : src;
        dst = elsewhere;
    }
    const colld_status status = __real_colld_allreduce(group, src, dst, count, type, op, request);
    corrupt(group, type, dst, count);
    return status;
}

colld_status __wrap_colld_alltoallv(colld_group *group, const void *src, const size_t *src_counts,
                                    const size_t *src_offsets, void *dst, const size_t *dst_counts,
                                    const size_t *dst_offsets, colld_type type, colld_request **request)
{
    const colld_status status = __real_colld_alltoallv(group, src, src_counts, src_offsets, dst, dst_counts,
                                                       dst_offsets, type, request);
    corrupt(group, type, dst, end_of(group, dst_counts, dst_offsets));
    return status;
}

colld_status __wrap_colld_bcast(colld_group *group, void *buffer, size_t count, colld_type type, int root,
                                colld_request **request)
{
    return __real_colld_bcast(group, fault_applies("unwritten", group, type) ? elsewhere : buffer, count,
                              type, root, request);
}

colld_status __wrap_colld_gatherv(colld_group *group, const void *src, size_t count, void *dst,
                                  const size_t *counts, const size_t *offsets, colld_type type, int root,
                                  colld_request **request)
{
    if (fault_applies("unsent", group, type))
        src = elsewhere;
    return __real_colld_gatherv(group, src, count, dst, counts, offsets, type, root, request);
}

colld_status __wrap_colld_reduce(colld_group *group, const void *src, void *dst, size_t count,
                                 colld_type type, colld_op op, int root, colld_request **request)
{
    const colld_status status = __real_colld_reduce(group, src, dst, count, type, op, root, request);
    if (colld_rank(group) == root)
        corrupt(group, type, dst, count);
    return status;
}

colld_status __wrap_colld_reduce_scatterv(colld_group *group, const void *src, void *dst,
                                          const size_t *counts, colld_type type, colld_op op,
                                          colld_request **request)
{
    const colld_status status = __real_colld_reduce_scatterv(group, src, dst, counts, type, op, request);
    corrupt(group, type, dst, counts[colld_rank(group)]);
    return status;
}

/* This fault is on every rank. */
colld_status __wrap_colld_scan(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                               colld_op op, colld_request **request)
{
    if (is_chosen("everyone"))
        return __real_colld_allreduce(group, src, dst, count, type, op, request);
    return __real_colld_scan(group, src, dst, count, type, op, request);
}

/* For a root that is the last rank: it sends every rank the first block. */
colld_status __wrap_colld_scatter(colld_group *group, const void *src, void *dst, size_t count,
                                  colld_type type, int root, colld_request **request)
{
    if (fault_applies("misrouted", group, type)) {
        for (int rank = 0; rank < colld_size(group); rank++)
            memcpy(elsewhere + rank * count, src, count * sizeof(float));
        src = elsewhere;
    }
    return __real_colld_scatter(group, src, dst, count, type, root, request);
}

/* This fault is on every rank. */
colld_status __wrap_colld_start(const colld_plan *plan, colld_request **request)
{
    return is_chosen("unstarted") ? COLLD_OK : __real_colld_start(plan, request);
}
