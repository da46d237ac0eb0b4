/* One sealed memfd, handed out in runs of pages. A run holds one large block, or many small ones. */
#pragma once

#include "proto/base/base.h"

#define PAGE_BYTES (64 * KIB)

struct block {
    size_t length; /* as asked for */
    uint32_t next_free;
    bool used;
    bool freed; /* these two for the owner, and zero in a block that has just been taken */
    struct buffer *buffers;
};

struct run {
    struct run *prev, *next; /* for the owner */
    struct arena *arena;
    size_t first_page, pages;
    size_t block_bytes;
    uint32_t block_count, used, first_free;
    struct block blocks[];
};

/* Its records are kept in private memory, where an overrun cannot reach them. */
struct arena {
    struct arena *prev, *next; /* up to `fd`, for the owner */
    uint32_t id;
    bool inherited;
    bool small; /* it is for small blocks */
    bool refused; /* by the daemon, so it takes no new blocks */
    _Atomic uint64_t shared_with;

    int fd;
    uint8_t *base;
    size_t pages, free_pages;
    size_t lowest_free; /* no page below it is free */
    struct run *runs[]; /* by page; NULL where free */
};

int arena_new(size_t bytes, struct arena **out);
/* All its runs must have been freed. */
void arena_free(struct arena *arena);

static inline size_t arena_bytes(const struct arena *arena)
{
    return arena->pages * PAGE_BYTES;
}

/* As many blocks as fit a page, or one. NULL if there is no room, or no memory for the record. */
struct run *run_new(struct arena *arena, size_t block_bytes);
void run_free(struct run *run);

static inline bool run_is_full(const struct run *run)
{
    return run->used == run->block_count;
}

void *run_take(struct run *run, size_t length);
void run_give(struct run *run, struct block *block);

/* The used block that the arena's byte at `offset` is part of, or NULL. `within` is the byte's offset in it.
 */
struct block *arena_block_at(const struct arena *arena, size_t offset, size_t *within);
