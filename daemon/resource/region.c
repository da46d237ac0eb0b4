/* A client's sealed memfds, mapped into the daemon. */
#include "daemon/resource/region.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <utlist.h>

#include "daemon/resource/ulimits.h"
#include "daemon/util/async_close.h"
#include "proto/base/memfd.h"

struct region {
    struct region *prev, *next;
    _Atomic unsigned references;
    uint32_t id;
    int fd;
    void *base;
    size_t bytes;
    struct memory memory; /* once it is mapped */
    struct charge count_charge, memory_charge;
};

struct regions {
    _Atomic unsigned references;
    struct account *account;
    pthread_mutex_t lock;
    struct region *list; /* a handful: clients double the size of each new one */
};

void region_put(struct region *region)
{
    if (!region || --region->references > 0)
        return;
    memory_unregister(&region->memory);
    if (region->base)
        munmap(region->base, region->bytes);
    /* The last close frees the pages. For gigabytes, that takes long enough for peers to time out. */
    async_close(region->fd);
    charge_release(&region->count_charge);
    charge_release(&region->memory_charge);
    free(region);
}
DEFINE_CLEANUP(struct region *, region_put)

struct memory *region_memory(struct region *region)
{
    return &region->memory;
}

struct regions *regions_new(struct account *account)
{
    struct regions *regions = malloc(sizeof(*regions));
    if (regions)
        *regions = (struct regions){.references = 1, .account = account, .lock = PTHREAD_MUTEX_INITIALIZER};
    return regions;
}

struct regions *regions_get(struct regions *regions)
{
    regions->references++;
    return regions;
}

void regions_put(struct regions *regions)
{
    if (!regions || --regions->references > 0)
        return;

    struct region *region, *next;
    DL_FOREACH_SAFE(regions->list, region, next)
        region_put(region);
    free(regions);
}

/* The main thread, which alone changes the list, needs no lock to read it. */
static struct region *find(const struct regions *regions, uint32_t id)
{
    struct region *region;
    DL_SEARCH_SCALAR(regions->list, region, id, id);
    return region;
}

void regions_measure(struct regions *regions, uint32_t *count, uint64_t *bytes)
{
    const struct region *region;
    *count = 0;
    *bytes = 0;
    DL_FOREACH(regions->list, region) {
        *count += 1;
        *bytes += region->bytes;
    }
}

static int charge_region(struct region *region, struct account *account, enum resource *lacking)
{
    *lacking = RESOURCE_REGIONS;
    if (account_charge(account, RESOURCE_REGIONS, 1, &region->count_charge) < 0)
        return -EDQUOT;
    *lacking = RESOURCE_MEMORY;
    return account_charge(account, RESOURCE_MEMORY, region->bytes, &region->memory_charge);
}

int regions_add(struct regions *regions, uint32_t id, int *fd, enum resource *lacking)
{
    if (id == 0 || id > REGION_ID_MAX)
        return -EINVAL;
    if (find(regions, id))
        return 0;

    uint32_t count;
    uint64_t bytes;
    regions_measure(regions, &count, &bytes);
    if (count == REGIONS_MAX)
        return -EMFILE;

    size_t size;
    int r = memfd_sealed_size(*fd, &size);
    if (r < 0)
        return r;

    CLEANUP(region_put) struct region *region = malloc(sizeof(*region));
    if (!region)
        return -ENOMEM;
    *region = (struct region){.references = 1, .id = id, .fd = take_fd(fd), .bytes = size};
    r = size > REGION_BYTES_MAX ? -EFBIG : charge_region(region, regions->account, lacking);
    if (r == 0)
        r = ulimits_check_room(MAPPING_SHARED, size) ?: memfd_map(region->fd, size, &region->base);
    if (r < 0)
        return r;

    region->memory = memory_in_parts(region->base, size);
    struct region *added = TAKE(region);
    pthread_mutex_lock(&regions->lock);
    DL_APPEND(regions->list, added);
    pthread_mutex_unlock(&regions->lock);
    return 0;
}

void regions_drop(struct regions *regions, uint32_t id)
{
    struct region *region = find(regions, id);
    if (!region)
        return;

    pthread_mutex_lock(&regions->lock);
    DL_DELETE(regions->list, region);
    pthread_mutex_unlock(&regions->lock);
    region_put(region);
}

int regions_reopen(const struct regions *regions, uint32_t id)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", find(regions, id)->fd);
    return open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
}

uint8_t *regions_resolve(struct regions *regions, place where, size_t bytes, struct region **held)
{
    const size_t offset = where % REGION_BYTES_MAX;
    uint8_t *address = NULL;

    pthread_mutex_lock(&regions->lock);
    struct region *region = find(regions, (uint32_t)(where >> PLACE_OFFSET_BITS));
    if (region && offset <= region->bytes && bytes <= region->bytes - offset) {
        region->references++;
        *held = region;
        address = (uint8_t *)region->base + offset;
    }
    pthread_mutex_unlock(&regions->lock);
    return address;
}
