/* An arena is one sealed memfd, allocated in runs of pages. A run holds one large block, or many small
 * ones. Nothing here locks: memory.c serialises access. */
#pragma once

#include "proto/base/base.h"

#define PAGE_BYTES (64 * KIB)

struct block {
    size_t length; /* as asked for */
    uint32_t next_free;
    bool used;
    bool freed; /* this and `buffers` belong to memory.c; run_alloc_block zeroes them */
    struct buffer *buffers;
};

struct run {
    struct run *prev, *next; /* for memory.c */
    struct arena *arena;
    size_t first_page, pages;
    size_t block_bytes;
    uint32_t block_count, used, first_free;
    struct block blocks[];
};

/* The metadata is in private memory, where a buffer overrun cannot corrupt it. */
struct arena {
    struct arena *prev, *next; /* the fields before `fd` belong to memory.c */
    uint32_t id;
    bool inherited;
    bool small; /* it is for small blocks */
    bool refused; /* by the daemon, so it takes no new blocks */
    _Atomic uint64_t shared_with;

    int fd;
    uint64_t inode;
    _Atomic bool has_readers; /* other ranks may have mapped it */
    uint8_t *base;
    size_t pages, free_pages;
    size_t lowest_free; /* no page below it is free */
    struct run *runs[]; /* by page; NULL where free */
};

/* Creates and maps an arena of `bytes`, rounded up to whole pages. Returns 0 or -errno. */
int arena_new(size_t bytes, struct arena **out);

/* Unmaps and frees an arena. All its runs must have been freed. */
void arena_free(struct arena *arena);

static inline size_t arena_bytes(const struct arena *arena)
{
    return arena->pages * PAGE_BYTES;
}

/* Allocates a run of as many blocks as fit in a page, or of one larger block. Returns NULL if the arena
 * has no room or malloc fails. */
struct run *run_new(struct arena *arena, size_t block_bytes);

/* Returns a run's pages to its arena, and frees the run. */
void run_free(struct run *run);

static inline bool run_is_full(const struct run *run)
{
    return run->used == run->block_count;
}

/* Allocates a block for `length` bytes, and returns its address. The run must not be full. */
void *run_alloc_block(struct run *run, size_t length);

/* Returns a used block to its run. */
void run_free_block(struct run *run, struct block *block);

/* Returns the used block that contains `offset`, or NULL. Sets `within` to the offset in that block. */
struct block *arena_block_at(const struct arena *arena, size_t offset, size_t *within);
