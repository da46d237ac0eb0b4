/* Allocates runs of pages from one sealed memfd. */
#include "client/lib/process/arena.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "proto/base/memfd.h"

void arena_free(struct arena *arena)
{
    /* Other ranks' mappings would keep its pages alive. */
    if (arena->has_readers)
        fallocate(arena->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)arena_bytes(arena));
    if (arena->base)
        munmap(arena->base, arena_bytes(arena));
    close_cleanup(&arena->fd);
    free(arena);
}
DEFINE_CLEANUP(struct arena *, arena_free)

int arena_new(size_t bytes, struct arena **out)
{
    const size_t pages = howmany(bytes, PAGE_BYTES);
    CLEANUP(arena_free) struct arena *arena = calloc(1, sizeof(*arena) + pages * sizeof(*arena->runs));
    if (!arena)
        return -ENOMEM;

    arena->pages = arena->free_pages = pages;
    arena->fd = memfd_sealed("colld-region", arena_bytes(arena));
    if (arena->fd < 0)
        return arena->fd;

    struct stat file;
    if (fstat(arena->fd, &file) < 0)
        return -errno;

    void *base;
    const int r = memfd_map(arena->fd, arena_bytes(arena), &base);
    if (r < 0)
        return r;

    arena->base = base;
    arena->inode = file.st_ino;
    *out = TAKE(arena);
    return 0;
}

/* First fit, which tends to reuse pages that are already resident. */
static bool find_gap(const struct arena *arena, size_t pages, size_t *first)
{
    size_t start = arena->lowest_free;
    for (size_t page = start; page < start + pages;) {
        if (start + pages > arena->pages)
            return false;
        if (arena->runs[page])
            page = start = page + arena->runs[page]->pages;
        else
            page++;
    }
    *first = start;
    return true;
}

static void assign_pages(const struct run *run, struct run *owner)
{
    for (size_t page = 0; page < run->pages; page++)
        run->arena->runs[run->first_page + page] = owner;
}

struct run *run_new(struct arena *arena, size_t block_bytes)
{
    const size_t pages = howmany(block_bytes, PAGE_BYTES);
    const uint32_t block_count = (uint32_t)(pages * PAGE_BYTES / block_bytes);
    size_t first_page;
    if (pages > arena->free_pages || !find_gap(arena, pages, &first_page))
        return NULL;

    struct run *run = malloc(sizeof(*run) + block_count * sizeof(*run->blocks));
    if (!run)
        return NULL;
    *run = (struct run){
        .arena = arena,
        .first_page = first_page,
        .pages = pages,
        .block_bytes = block_bytes,
        .block_count = block_count,
    };
    for (uint32_t i = 0; i < block_count; i++)
        run->blocks[i] = (struct block){.next_free = i + 1};

    assign_pages(run, run);
    arena->free_pages -= pages;
    while (arena->lowest_free < arena->pages && arena->runs[arena->lowest_free])
        arena->lowest_free += arena->runs[arena->lowest_free]->pages;
    return run;
}

void run_free(struct run *run)
{
    assign_pages(run, NULL);
    run->arena->free_pages += run->pages;
    run->arena->lowest_free = MIN(run->arena->lowest_free, run->first_page);
    free(run);
}

void *run_alloc_block(struct run *run, size_t length)
{
    assert(!run_is_full(run));
    const uint32_t index = run->first_free;
    run->first_free = run->blocks[index].next_free;
    run->blocks[index] = (struct block){.length = length, .used = true};
    run->used++;
    return run->arena->base + run->first_page * PAGE_BYTES + index * run->block_bytes;
}

void run_free_block(struct run *run, struct block *block)
{
    assert(block->used);
    *block = (struct block){.next_free = run->first_free};
    run->first_free = (uint32_t)(block - run->blocks);
    run->used--;
}

struct block *arena_block_at(const struct arena *arena, size_t offset, size_t *within)
{
    struct run *run = arena->runs[offset / PAGE_BYTES];
    if (!run)
        return NULL;

    const size_t in_run = offset - run->first_page * PAGE_BYTES;
    /* Small blocks are a power of two in size. */
    const size_t index = run->block_count == 1 ? 0 : in_run >> __builtin_ctzl(run->block_bytes);
    *within = in_run - index * run->block_bytes;
    return run->blocks[index].used ? &run->blocks[index] : NULL;
}
