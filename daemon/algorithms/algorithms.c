/* The list of algorithms. */
#include "daemon/algorithms/algorithms.h"

#include <strings.h>

/* If two algorithms cost the same, the model picks the earlier one. */
const struct algorithm *const algorithms[] = {
    &piggyback,
    &allreduce_scatter_allgather,
    &allreduce_knomial,
    &allreduce_ring,
    &allreduce_double_tree,
    &allreduce_sliding_window,
    &bcast_knomial,
    &bcast_scatter_allgather,
    &bcast_double_tree,
    &reduce_knomial,
    &reduce_scatter_gather,
    &reduce_double_tree,
    &allgather_direct,
    &allgather_knomial,
    &allgather_bruck,
    &allgather_ring,
    &reduce_scatter_knomial,
    &reduce_scatter_ring,
    &reduce_scatter_two_rings,
    &alltoall_pairwise,
    &alltoall_hybrid,
    &alltoall_bruck,
    &alltoall_put,
    &alltoall_get,
    &gather_direct,
    &gather_knomial,
    &scatter_direct,
    &scatter_knomial,
    &scan_doubling,
    NULL,
};

const struct algorithm *algorithm_find(enum collective collective, const char *name)
{
    const struct algorithm *const *algorithm = algorithms;
    while (*algorithm &&
           !(algorithm_serves(*algorithm, collective) && strcasecmp((*algorithm)->name, name) == 0))
        algorithm++;
    return *algorithm;
}
