/* The sizes and checksum that nodes exchange for a v form (a variable-count collective, such as
 * alltoallv), in addition to its signature. */
#pragma once

#include "proto/base/base.h"

struct vcoll_totals {
    uint64_t checksum; /* 0 over the whole group, if every block is as large as its receiver expects */
    uint64_t size, volume, largest; /* as in struct call_size, but in elements */
    uint64_t block; /* the elements in the largest block */
};

/* Merges another node's totals into `totals`. */
static inline void vcoll_totals_merge(struct vcoll_totals *totals, const struct vcoll_totals *other)
{
    totals->checksum += other->checksum;
    totals->size = MAX(totals->size, other->size);
    totals->volume = MAX(totals->volume, other->volume);
    totals->block = MAX(totals->block, other->block);
    totals->largest = MAX(totals->largest, other->largest);
}

/* Clamps the totals received from peers to values that a real call could have, given this node's own
 * totals and that no buffer exceeds `size_max`. Correct totals are unchanged. Without this, false totals
 * could produce fragments that overrun their cells, or so many empty fragments that the thread never
 * finishes. */
static inline struct vcoll_totals vcoll_totals_bound(struct vcoll_totals heard,
                                                     const struct vcoll_totals *own, uint32_t ranks,
                                                     uint64_t size_max)
{
    heard.size = MAX(MIN(heard.size, size_max), own->size);
    heard.block = MIN(MAX(heard.block, howmany(heard.size, ranks)), heard.size);
    heard.volume = MIN(MAX(heard.volume, heard.size), heard.size * ranks);
    heard.largest = MIN(heard.largest, heard.volume);
    return heard;
}
