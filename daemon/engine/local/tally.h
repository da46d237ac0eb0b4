/* What nodes must know of a v form beyond its signature. */
#pragma once

#include "proto/base/base.h"

struct tally {
    uint64_t checksum; /* 0 over the whole group, if every block is as large as its receiver expects */
    uint64_t size, volume, largest; /* as in struct demand, but in elements */
    uint64_t block; /* the largest */
};

static inline void tally_merge(struct tally *tally, const struct tally *other)
{
    tally->checksum += other->checksum;
    tally->size = MAX(tally->size, other->size);
    tally->volume = MAX(tally->volume, other->volume);
    tally->block = MAX(tally->block, other->block);
    tally->largest = MAX(tally->largest, other->largest);
}

/* Makes what peers say of a group into a tally that some call could have, with this node's part in it and no
 * buffer past `size_max`. A true one is left as it is. A false one could have the call cut into fragments
 * that overrun their cells, or into so many empty ones that the thread never gets through them. */
static inline struct tally tally_bound(struct tally heard, const struct tally *own, uint32_t ranks,
                                       uint64_t size_max)
{
    heard.size = MAX(MIN(heard.size, size_max), own->size);
    heard.block = MIN(MAX(heard.block, howmany(heard.size, ranks)), heard.size);
    heard.volume = MIN(MAX(heard.volume, heard.size), heard.size * ranks);
    heard.largest = MIN(heard.largest, heard.volume);
    return heard;
}
