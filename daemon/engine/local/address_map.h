/* Maps ranges of a staging buffer to the members' own memory, so that data need not pass through the staging
 * buffer. An address that is not mapped stands for itself. */
#pragma once

#include "proto/base/base.h"

struct mapped_range {
    uint8_t *staged, *direct;
    size_t bytes;
};

/* Starts as zeros. Set `count` to 0 to empty it, and free `entries` at the end. */
struct address_map {
    struct mapped_range *entries; /* disjoint, in ascending order of `staged` */
    size_t count, capacity;
};

/* Contiguous bytes. */
struct piece {
    uint8_t *at;
    size_t bytes;
};

/* Makes room for `capacity` entries. Returns false if out of memory. */
bool address_map_reserve(struct address_map *map, size_t capacity);

/* Adds a range after all earlier ones. If out of memory, the range stays unmapped. */
void address_map_add(struct address_map *map, struct mapped_range mapping);

/* Returns where `staged` maps to, and how many of the `bytes` from there on are contiguous. */
struct piece address_map_find(const struct address_map *map, uint8_t *staged, size_t bytes);

/* Makes a range map as it does in `source`, or to itself if that is NULL. The map must have room for one more
 * entry than `source` has in that range. */
void address_map_assign(struct address_map *map, uint8_t *staged, size_t bytes,
                        const struct address_map *source);
