/* A sorted array of mapped ranges. */
#include "daemon/engine/local/address_map.h"

#include <assert.h>
#include <string.h>

static uint8_t *end_of(const struct mapped_range *mapping)
{
    return mapping->staged + mapping->bytes;
}

bool address_map_reserve(struct address_map *map, size_t capacity)
{
    if (capacity <= map->capacity)
        return true;
    struct mapped_range *entries = reallocarray(map->entries, 2 * capacity, sizeof(*entries));
    if (entries)
        *map = (struct address_map){entries, map->count, 2 * capacity};
    return entries;
}

void address_map_add(struct address_map *map, struct mapped_range mapping)
{
    struct mapped_range *last = map->count ? &map->entries[map->count - 1] : NULL;

    assert(!last || end_of(last) <= mapping.staged);
    if (last && end_of(last) == mapping.staged && last->direct + last->bytes == mapping.direct)
        last->bytes += mapping.bytes;
    else if (mapping.bytes && address_map_reserve(map, map->count + 1))
        map->entries[map->count++] = mapping;
}

/* Returns the index of the first entry that ends after `staged`. */
static size_t search(const struct address_map *map, const uint8_t *staged)
{
    size_t first = 0, end = map->count;
    while (first < end) {
        const size_t middle = (first + end) / 2;
        if (end_of(&map->entries[middle]) <= staged)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

struct piece address_map_find(const struct address_map *map, uint8_t *staged, size_t bytes)
{
    const size_t index = search(map, staged);
    if (index == map->count)
        return (struct piece){staged, bytes};

    const struct mapped_range *entry = &map->entries[index];
    if (staged < entry->staged)
        return (struct piece){staged, MIN(bytes, (size_t)(entry->staged - staged))};
    return (struct piece){entry->direct + (staged - entry->staged),
                          MIN(bytes, (size_t)(end_of(entry) - staged))};
}

/* Returns the part of an entry that lies from `first` to `end`. They must overlap. */
static struct mapped_range clip(struct mapped_range entry, uint8_t *first, uint8_t *end)
{
    first = MAX(first, entry.staged);
    end = MIN(end, end_of(&entry));
    return (struct mapped_range){first, entry.direct + (first - entry.staged), (size_t)(end - first)};
}

/* Returns the number of entries, from `index` on, that start before `end`. */
static size_t count_before(const struct address_map *map, size_t index, const uint8_t *end)
{
    size_t count = 0;
    while (index + count < map->count && map->entries[index + count].staged < end)
        count++;
    return count;
}

void address_map_assign(struct address_map *map, uint8_t *staged, size_t bytes,
                        const struct address_map *source)
{
    uint8_t *const end = staged + bytes;
    const size_t first = search(map, staged), removed = count_before(map, first, end);
    const size_t from = source ? search(source, staged) : 0,
                 added = source ? count_before(source, from, end) : 0;
    if (!bytes || (!removed && !added))
        return;

    /* The first and the last entry in the range may reach outside it. */
    const struct mapped_range head = removed ? map->entries[first] : (struct mapped_range){staged, NULL, 0},
                              tail = removed ? map->entries[first + removed - 1] : head;
    const size_t inserted = (head.staged < staged) + added + (end_of(&tail) > end);
    struct mapped_range *at = map->entries + first;

    assert(map->count - removed + inserted <= map->capacity);
    memmove(at + inserted, at + removed, (map->count - first - removed) * sizeof(*at));
    map->count = map->count - removed + inserted;
    if (head.staged < staged)
        *at++ = clip(head, head.staged, staged);
    for (size_t i = 0; i < added; i++)
        *at++ = clip(source->entries[from + i], staged, end);
    if (end_of(&tail) > end)
        *at = clip(tail, end, end_of(&tail));
}
