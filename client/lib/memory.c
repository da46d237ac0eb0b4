/* colld_alloc's memory, and how the daemon comes to know it. */
#include "client/lib/memory.h"

#include <errno.h>
#include <utlist.h>

#include "client/lib/arena.h"

#define BLOCK_BYTES_MIN ((size_t)64)
#define SIZE_CLASSES 10 /* 64 bytes to half a page, by powers of two */

/* Each new arena is as large as all the others together, within these bounds, so that descriptors stay
 * few. Pages cost nothing until they are touched. */
#define ARENA_BYTES_MIN (64 * MIB)
#define ARENA_BYTES_MAX GIB
/* Empty arenas are kept up to this total, so that a loop that allocates and frees faults no pages in. */
#define SPARE_BYTES_MAX (512 * MIB)

static struct {
    pthread_mutex_t lock;
    _Atomic uint64_t changes; /* counts allocations and frees */
    struct arena *arenas;
    struct arena *retired; /* empty whenever the lock is free */
    struct run *unfilled[SIZE_CLASSES];
    uint32_t last_id;
} heap = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_memory(void)
{
    pthread_mutex_lock(&heap.lock);
}

static void unlock_memory(void)
{
    pthread_mutex_unlock(&heap.lock);
}

/* A child shares these pages with its parent, so it must not hand them out too. */
static void disown_memory(void)
{
    struct arena *arena;
    DL_FOREACH(heap.arenas, arena)
        arena->inherited = true;
    memset(heap.unfilled, 0, sizeof(heap.unfilled));
    unlock_memory();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock_memory, unlock_memory, disown_memory);
}

static uint32_t unused_id(void)
{
    struct arena *holder;
    do {
        heap.last_id = heap.last_id % REGION_ID_MAX + 1;
        DL_SEARCH_SCALAR(heap.arenas, holder, id, heap.last_id);
    } while (holder);
    return heap.last_id;
}

static int find_run(size_t block_bytes, struct run **run)
{
    size_t total = 0;
    struct arena *arena;
    DL_FOREACH(heap.arenas, arena) {
        *run = arena->inherited ? NULL : run_new(arena, block_bytes);
        if (*run)
            return 0;
        total += arena_bytes(arena);
    }

    const size_t usual = MIN(MAX(total, ARENA_BYTES_MIN), ARENA_BYTES_MAX);
    const int r = arena_new(MAX(block_bytes, usual), &arena);
    if (r < 0)
        return r;
    arena->id = unused_id();
    DL_APPEND(heap.arenas, arena);

    *run = run_new(arena, block_bytes);
    return *run ? 0 : -ENOMEM;
}

static int size_class(size_t bytes)
{
    int class = 0;
    while (class < SIZE_CLASSES && BLOCK_BYTES_MIN << class < bytes)
        class += 1;
    return class;
}

static int allocate(size_t bytes, void **out)
{
    const int class = size_class(bytes);
    const bool small = class < SIZE_CLASSES;
    struct run *run = small ? heap.unfilled[class] : NULL;
    if (!run) {
        const int r = find_run(small ? BLOCK_BYTES_MIN << class : bytes, &run);
        if (r < 0)
            return r;
        if (small)
            DL_PREPEND(heap.unfilled[class], run);
    }

    *out = run_take(run, bytes);
    heap.changes++;
    if (small && run_is_full(run))
        DL_DELETE(heap.unfilled[class], run);
    return 0;
}

/* The kernel would agree to any size, and kill the process when the pages are touched. */
static bool could_fit(size_t bytes)
{
    return bytes <= ARENA_BYTES_MIN ||
           (bytes <= REGION_BYTES_MAX && bytes <= (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize());
}

void *colld_alloc(size_t bytes)
{
    void *pointer = NULL;
    int r = -ENOMEM;

    if (could_fit(bytes)) {
        lock_memory();
        r = allocate(bytes, &pointer);
        unlock_memory();
    }
    if (r < 0)
        fail(COLLD_ERR_SYSTEM, "cannot allocate %zu bytes of shared memory: %s", bytes, strerror(-r));
    return pointer;
}

/* An inherited arena counts as private memory. */
static struct arena *arena_at(const void *pointer, size_t *offset)
{
    struct arena *arena;
    DL_FOREACH(heap.arenas, arena) {
        *offset = (uintptr_t)pointer - (uintptr_t)arena->base;
        if (*offset < arena_bytes(arena))
            return arena->inherited ? NULL : arena;
    }
    return NULL;
}

static void release_block(struct run *run, struct block *block)
{
    if (run->block_count == 1) {
        run_free(run);
        return;
    }

    struct run **unfilled = &heap.unfilled[size_class(run->block_bytes)];
    if (run_is_full(run))
        DL_PREPEND(*unfilled, run);
    run_give(run, block);
    /* A class keeps its last run, so that one block going to and fro costs no malloc. */
    if (run->used == 0 && (*unfilled)->next) {
        DL_DELETE(*unfilled, run);
        run_free(run);
    }
}

static bool is_surplus(const struct arena *candidate)
{
    if (candidate->free_pages < candidate->pages)
        return false;

    size_t spare = 0;
    const struct arena *arena;
    DL_FOREACH(heap.arenas, arena)
        spare += arena->free_pages == arena->pages && !arena->inherited ? arena_bytes(arena) : 0;
    return spare > SPARE_BYTES_MAX;
}

static void release_arena(struct arena *arena)
{
    CLEANUP(connection_put) struct connection *connection = connection_find(arena->shared_with);
    if (connection) {
        Pb__Region region = PB__REGION__INIT;
        region.id = arena->id;
        Pb__Request request = PB__REQUEST__INIT;
        request.kind_case = PB__REQUEST__KIND_DROP_REGION;
        request.drop_region = &region;
        connection_tell(connection, &request);
    }
    arena_free(arena);
}

/* Unlocks the heap, and then gives back the arenas that were retired under the lock. */
static void unlock_and_release(void)
{
    struct arena *retired = TAKE(heap.retired), *arena, *next;
    unlock_memory();
    DL_FOREACH_SAFE(retired, arena, next)
        release_arena(arena);
}

static void retire_arena(struct arena *arena)
{
    DL_DELETE(heap.arenas, arena);
    DL_APPEND(heap.retired, arena);
    heap.changes++;
}

/* Releases a block that has been freed, unless a call still holds it. */
static void release_unless_held(struct arena *arena, size_t offset, struct block *block)
{
    if (!block->freed || block->buffers)
        return;
    release_block(arena->runs[offset / PAGE_BYTES], block);
    if (is_surplus(arena))
        retire_arena(arena);
}

static void unlink_buffer(struct buffer *buffer)
{
    DL_DELETE(buffer->block->buffers, buffer);
    buffer->block = NULL;
}

/* Leaves only the buffers of active holds in the block's list. */
static void mark_freed(struct block *block)
{
    struct buffer *buffer, *next;
    DL_FOREACH_SAFE(block->buffers, buffer, next) {
        if (atomic_load_explicit(&buffer->hold->active, memory_order_acquire))
            buffer->hold->awaited = true;
        else
            unlink_buffer(buffer);
    }
    block->freed = true;
    heap.changes++;
}

void colld_free(void *memory)
{
    size_t offset, within;

    lock_memory();
    struct arena *arena = arena_at(memory, &offset);
    struct block *block = arena ? arena_block_at(arena, offset, &within) : NULL;
    if (block && within == 0 && !block->freed) {
        mark_freed(block);
        release_unless_held(arena, offset, block);
    } else if (memory) {
        fail(COLLD_ERR_ARGUMENT, "colld_free: %p is not a live allocation of this process", memory);
    }
    unlock_and_release();
}

static void drop_buffers(struct hold *hold)
{
    for (struct buffer *buffer = hold->buffers; buffer < hold->buffers + SIDES; buffer++) {
        struct block *block = buffer->block;
        if (block) {
            unlink_buffer(buffer);
            release_unless_held(buffer->arena, buffer->offset, block);
        }
    }
    *hold = (struct hold){0};
}

static bool holds(const struct hold *hold, const struct block *block)
{
    return hold && (hold->buffers[INPUT].block == block || hold->buffers[OUTPUT].block == block);
}

static void add_buffer(struct hold *hold, enum side side, const struct hold *earlier)
{
    struct buffer *buffer = &hold->buffers[side];
    buffer->arena = arena_at(hold->pointers[side], &buffer->offset);
    if (!buffer->arena)
        return;

    size_t within;
    struct block *block = arena_block_at(buffer->arena, buffer->offset, &within);
    const bool live = block && (!block->freed || holds(earlier, block));
    buffer->overruns = !live || within + hold->bytes[side] > block->length;
    if (!live)
        return;

    buffer->block = block;
    buffer->hold = hold;
    DL_APPEND(block->buffers, buffer);
    if (block->freed)
        hold->awaited = true;
}

/* Out of line, so that a repeated call saves no registers for it. */
__attribute__((noinline)) static void find_buffers(struct hold *hold, void *const pointers[SIDES],
                                                   const size_t bytes[SIDES], const struct hold *earlier)
{
    lock_memory();
    drop_buffers(hold);
    *hold = (struct hold){{pointers[INPUT], pointers[OUTPUT]},
                          {bytes[INPUT], bytes[OUTPUT]},
                          .changes = heap.changes,
                          .active = true};
    add_buffer(hold, INPUT, earlier);
    add_buffer(hold, OUTPUT, earlier);
    unlock_and_release();
}

void memory_hold(struct hold *hold, void *const pointers[SIDES], const size_t bytes[SIDES],
                 const struct hold *earlier)
{
    const uint64_t changes = atomic_load_explicit(&heap.changes, memory_order_relaxed);
    if (changes == 0)
        return;

    if (changes == hold->changes && memcmp(pointers, hold->pointers, sizeof(hold->pointers)) == 0 &&
        memcmp(bytes, hold->bytes, sizeof(hold->bytes)) == 0)
        atomic_store_explicit(&hold->active, true, memory_order_relaxed);
    else
        find_buffers(hold, pointers, bytes, earlier);
}

void memory_forget(struct hold *hold)
{
    lock_memory();
    drop_buffers(hold);
    unlock_and_release();
}

colld_status memory_share(const struct buffer *buffer, struct connection *connection, place *out)
{
    struct arena *arena = buffer->arena;

    /* Two threads may both get here; the daemon takes the same arena twice without complaint. */
    if (arena->shared_with != connection->serial) {
        Pb__Region region = PB__REGION__INIT;
        region.id = arena->id;
        Pb__Request request = PB__REQUEST__INIT;
        request.kind_case = PB__REQUEST__KIND_ADD_REGION;
        request.add_region = &region;
        CLEANUP(answer) struct answer answer = ANSWER_NONE;
        const colld_status status =
            connection_ask(connection, &request, arena->fd, clock_now() + ANSWER_PATIENCE, &answer);
        if (status != COLLD_OK)
            return status;
        arena->shared_with = connection->serial;
    }

    *out = (place)arena->id << PLACE_OFFSET_BITS | buffer->offset;
    return COLLD_OK;
}

colld_status memory_share_own(const void *memory, struct connection *connection, place *out)
{
    struct buffer buffer;
    lock_memory();
    buffer.arena = arena_at(memory, &buffer.offset);
    unlock_memory();
    return memory_share(&buffer, connection, out);
}
