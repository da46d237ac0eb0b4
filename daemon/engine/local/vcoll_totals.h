/* What nodes must know of a v form beyond its signature. */
#pragma once

#include "proto/base/base.h"

struct vcoll_totals {
    uint64_t checksum; /* 0 over the whole group, if every block is as large as its receiver expects */
    uint64_t size, volume, largest; /* as in struct demand, but in elements */
    uint64_t block; /* the largest */
};

static inline void vcoll_totals_merge(struct vcoll_totals *vcoll_totals, const struct vcoll_totals *other)
{
    vcoll_totals->checksum += other->checksum;
    vcoll_totals->size = MAX(vcoll_totals->size, other->size);
    vcoll_totals->volume = MAX(vcoll_totals->volume, other->volume);
    vcoll_totals->block = MAX(vcoll_totals->block, other->block);
    vcoll_totals->largest = MAX(vcoll_totals->largest, other->largest);
}

/* Makes what peers say of a group into a totals that some call could have, with this node's part in it and no
 * buffer past `size_max`. A true one is left as it is. A false one could have the call cut into fragments
 * that overrun their cells, or into so many empty ones that the thread never gets through them. */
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
