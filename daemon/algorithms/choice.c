/* Which algorithm runs a call. */
#include "daemon/algorithms/choice.h"

#include "daemon/algorithms/algorithms.h"
#include "daemon/algorithms/knomial.h"
#include "proto/board/layout.h"

#define SEGMENT_BYTES_MAX (16 * MIB)

static algorithm *const large_algorithms[COLLECTIVE_COUNT] = {
    [COLLECTIVE_BCAST] = bcast_scatter_allgather,
    [COLLECTIVE_ALLREDUCE] = allreduce_scatter_allgather,
};

Pb__Tuning tuning_choose(uint32_t nodes)
{
    Pb__Tuning tuning = PB__TUNING__INIT;
    tuning.radix = 4;
    /* Between two nodes, trading everything sends no more bytes than any other way. */
    tuning.small_bytes = nodes <= 2 ? CELL_BYTES : 16 * KIB;
    /* A fragment to each node in a meeting: larger segments fall out of the cache between the stages. */
    tuning.segment_bytes = MIN(nodes, tuning.radix) * CELL_BYTES;
    tuning.depth = 2;
    return tuning;
}

bool tuning_is_valid(const Pb__Tuning *tuning)
{
    /* A small call is one fragment, and an inline call is small even as float32 partials. */
    return tuning && tuning->radix >= 2 && tuning->radix <= RADIX_MAX &&
           tuning->small_bytes >= 2 * INLINE_BYTES && tuning->small_bytes <= CELL_BYTES &&
           tuning->segment_bytes && tuning->segment_bytes % CELL_BYTES == 0 &&
           tuning->segment_bytes <= SEGMENT_BYTES_MAX && tuning->depth >= 1 && tuning->depth <= DEPTH_MAX;
}

algorithm *algorithm_choose(const struct signature *signature)
{
    return large_algorithms[signature->collective];
}
