/* Lists this member's arenas for the other members, and maps theirs. */
#include "client/lib/process/peer_regions.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "client/lib/process/memory.h"
#include "proto/base/memfd.h"

/* For the whole process. Linux allows it 65,530 mappings by default, and the program needs its own. */
#define MAPPINGS_MAX 4096

struct peer_mapping {
    uint32_t edition, id;
    uint8_t *base; /* NULL if it could not be mapped */
    size_t bytes;
};

static _Atomic unsigned mapping_count;

static uint32_t edition_of(uint64_t state)
{
    return (uint32_t)(state >> 32);
}

/* An id is used again only after its arena has gone. Readers look entries up by id, so it must not be listed
 * twice. */
static struct listed_region *find_entry(struct listed_region *entries, const struct arena *arena)
{
    for (size_t i = 0; i < LISTED_REGIONS; i++)
        if (entries[i].id == arena->id)
            return &entries[i];
    for (size_t i = 0; i < LISTED_REGIONS; i++)
        if (!entries[i].id || !memory_has_arena(entries[i].id))
            return &entries[i];
    return NULL;
}

bool peer_regions_list(const struct group_shm *shm, uint32_t self, struct arena *arena)
{
    struct listed_region *entry = find_entry(shm_member_area(shm, self)->regions, arena);
    if (!entry)
        return false;

    const uint64_t state = load_acquire(&entry->state);
    if (entry->id == arena->id && entry->inode == arena->inode)
        return (uint32_t)state == shm->header.members - 1;

    arena->has_readers = true;
    entry->state = 0;
    entry->id = arena->id;
    entry->inode = arena->inode;
    entry->pid = getpid();
    entry->fd = arena->fd;
    entry->state = (uint64_t)(edition_of(state) + 1) << 32;
    shm->shared->listings++;
    return false;
}

static void unmap(struct peer_mapping *mapping)
{
    if (mapping->base) {
        munmap(mapping->base, mapping->bytes);
        mapping_count--;
    }
    *mapping = (struct peer_mapping){0};
}

/* The pid may belong to another process in this namespace, and the descriptor may have been reused. So the
 * file is identified before it is opened for reading. Only a memfd has seals. */
static int open_listed(const struct listed_region *entry, size_t *bytes)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", entry->pid, entry->fd);
    CLEANUP(close) const int located = open(path, O_PATH | O_CLOEXEC);
    if (located < 0 || fstat(located, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != entry->inode)
        return -1;

    snprintf(path, sizeof(path), "/proc/self/fd/%d", located);
    CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && memfd_sealed_size(fd, bytes) == 0 ? take_fd(&fd) : -1;
}

/* Under a limit on address space, these mappings could make the program's own allocations fail. */
static bool has_room(void)
{
    struct rlimit limit;
    return mapping_count < MAPPINGS_MAX && getrlimit(RLIMIT_AS, &limit) == 0 &&
           limit.rlim_cur == RLIM_INFINITY;
}

/* The owner may be rewriting the entry. Its edition has then changed, and this member is not counted. */
static void map_entry(struct peer_mapping *mapping, struct listed_region *entry)
{
    uint64_t state = entry->state;
    if (!state || edition_of(state) == mapping->edition)
        return;

    unmap(mapping);
    *mapping = (struct peer_mapping){edition_of(state), entry->id, NULL, 0};
    CLEANUP(close) const int fd = has_room() ? open_listed(entry, &mapping->bytes) : -1;
    void *base = fd < 0 ? MAP_FAILED : mmap(NULL, mapping->bytes, PROT_READ, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return;

    madvise(base, mapping->bytes, MADV_DONTDUMP);
    mapping->base = base;
    mapping_count++;
    while (edition_of(state) == mapping->edition &&
           !atomic_compare_exchange_weak(&entry->state, &state, state + 1))
        continue;
}

void peer_regions_map(struct peer_regions *peers, const struct group_shm *shm, uint32_t self)
{
    peers->listings_seen = load_acquire(&shm->shared->listings);
    if (!peers->mappings)
        peers->mappings = calloc((size_t)shm->header.members * LISTED_REGIONS, sizeof(*peers->mappings));

    for (uint32_t owner = 0; peers->mappings && owner < shm->header.members; owner++)
        for (size_t i = 0; owner != self && i < LISTED_REGIONS; i++)
            map_entry(&peers->mappings[owner * LISTED_REGIONS + i], &shm_member_area(shm, owner)->regions[i]);
}

const uint8_t *peer_regions_find(const struct peer_regions *peers, uint32_t owner, place where)
{
    for (size_t i = 0; peers->mappings && i < LISTED_REGIONS; i++) {
        const struct peer_mapping *mapping = &peers->mappings[owner * LISTED_REGIONS + i];
        if (mapping->base && mapping->id == where >> PLACE_OFFSET_BITS)
            return mapping->base + where % REGION_BYTES_MAX;
    }
    return NULL;
}

void peer_regions_close(struct peer_regions *peers, const struct group_shm *shm)
{
    for (size_t i = 0; peers->mappings && i < shm->header.members * LISTED_REGIONS; i++)
        unmap(&peers->mappings[i]);
    free(TAKE(peers->mappings));
}
