/* The collectives that can be benchmarked. */
#include "client/bench/collectives.h"

static double crosses_once(UNUSED int ranks)
{
    return 1;
}

static double own_block_stays(int ranks)
{
    return (double)(ranks - 1) / ranks;
}

static double scatters_and_gathers(int ranks)
{
    return 2 * own_block_stays(ranks);
}

const struct collective all_collectives[] = {
    {"allgather", backend_allgather, own_block_stays, SPLIT_OUTPUT},
    {"allgatherv", backend_allgatherv, own_block_stays, SPLIT_OUTPUT | RAGGED},
    {"allreduce", backend_allreduce, scatters_and_gathers, REDUCES},
    {"alltoall", backend_alltoall, own_block_stays, SPLIT_INPUT | SPLIT_OUTPUT},
    {"alltoallv", backend_alltoallv, own_block_stays, SPLIT_INPUT | SPLIT_OUTPUT | RAGGED},
    {"barrier", backend_barrier, crosses_once, NO_DATA},
    {"bcast", backend_bcast, crosses_once, FROM_ROOT | ONE_BUFFER},
    {"exscan", backend_exscan, crosses_once, REDUCES | PREFIX | EXCLUSIVE},
    {"fanin", backend_fanin, crosses_once, NO_DATA | TO_ROOT},
    {"fanout", backend_fanout, crosses_once, NO_DATA | FROM_ROOT},
    {"gather", backend_gather, own_block_stays, TO_ROOT | SPLIT_OUTPUT},
    {"gatherv", backend_gatherv, own_block_stays, TO_ROOT | SPLIT_OUTPUT | RAGGED},
    {"reduce", backend_reduce, crosses_once, REDUCES | TO_ROOT},
    {"reduce_scatter", backend_reduce_scatter, own_block_stays, REDUCES | SPLIT_INPUT},
    {"reduce_scatterv", backend_reduce_scatterv, own_block_stays, REDUCES | SPLIT_INPUT | RAGGED},
    {"scan", backend_scan, crosses_once, REDUCES | PREFIX},
    {"scatter", backend_scatter, own_block_stays, FROM_ROOT | SPLIT_INPUT},
    {"scatterv", backend_scatterv, own_block_stays, FROM_ROOT | SPLIT_INPUT | RAGGED},
    {0},
};
