/* The allocator behind colld_alloc, and the registration of its arenas with the daemon. */
#include "client/lib/process/memory.h"

#include <errno.h>
#include <utlist.h>

#include "client/lib/process/arena.h"
#include "proto/base/limit.h"

#define BLOCK_BYTES_MIN ((size_t)64)
#define SIZE_CLASSES 10 /* 64 bytes to half a page, by powers of two */

/* The daemon charges a user for the whole of each arena that a call has used. So arenas start small, and
 * small blocks have arenas of their own, whose size does not follow from the large ones'. */
#define SMALL_BLOCK_BYTES_MAX (256 * KIB)
#define SMALL_ARENA_BYTES_MIN MIB
#define LARGE_ARENA_BYTES_MIN (4 * MIB)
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

/* A new arena is as large as the `total` of its kind, so that descriptors stay few. Those for small blocks
 * begin lower and grow faster: 1, 7, 56 and 128 MiB. */
static size_t usual_arena_bytes(bool small, size_t total)
{
    const size_t least =
        small ? MIN(MAX(7 * total, SMALL_ARENA_BYTES_MIN), 128 * MIB) : LARGE_ARENA_BYTES_MIN;
    return MIN(MAX(total, least), ARENA_BYTES_MAX);
}

/* Falls back to less than `wanted` if a limit on file size or address space prevents it. */
static int add_arena(size_t needed, size_t wanted, struct arena **out)
{
    int r;
    while ((r = arena_new(MAX(needed, wanted), out)) < 0) {
        if ((r != -EFBIG && r != -ENOMEM) || wanted <= MAX(needed, PAGE_BYTES))
            return r;
        wanted /= 2;
    }
    (*out)->id = unused_id();
    DL_APPEND(heap.arenas, *out);
    return 0;
}

static int find_run(size_t block_bytes, size_t arena_bytes_max, struct run **run)
{
    const bool small = block_bytes <= SMALL_BLOCK_BYTES_MAX;
    size_t total = 0;
    struct arena *arena;
    DL_FOREACH(heap.arenas, arena) {
        if (arena->inherited || arena->refused || arena->small != small)
            continue;
        *run = run_new(arena, block_bytes);
        if (*run)
            return 0;
        total += arena_bytes(arena);
    }

    const int r = add_arena(block_bytes, MIN(usual_arena_bytes(small, total), arena_bytes_max), &arena);
    if (r < 0)
        return r;
    arena->small = small;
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

static int take_block(size_t bytes, size_t arena_bytes_max, void **out)
{
    const int class = size_class(bytes);
    const bool small = class < SIZE_CLASSES;
    struct run *run = small ? heap.unfilled[class] : NULL;
    if (!run) {
        const int r = find_run(small ? BLOCK_BYTES_MIN << class : bytes, arena_bytes_max, &run);
        if (r < 0)
            return r;
        if (small)
            DL_PREPEND(heap.unfilled[class], run);
    }

    *out = run_alloc_block(run, bytes);
    heap.changes++;
    if (small && run_is_full(run))
        DL_DELETE(heap.unfilled[class], run);
    return 0;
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
    if (run->block_count == 1)
        return run_free(run);

    if (run->arena->refused) {
        run_free_block(run, block);
        if (run->used == 0)
            run_free(run);
        return;
    }

    struct run **unfilled = &heap.unfilled[size_class(run->block_bytes)];
    if (run_is_full(run))
        DL_PREPEND(*unfilled, run);
    run_free_block(run, block);
    /* Keep a size class's last run, so that allocating and freeing one block repeatedly needs no malloc. */
    if (run->used == 0 && (*unfilled)->next) {
        DL_DELETE(*unfilled, run);
        run_free(run);
    }
}

static bool is_spare(const struct arena *arena)
{
    return arena->free_pages == arena->pages && !arena->inherited;
}

static bool is_surplus(const struct arena *candidate)
{
    if (!is_spare(candidate))
        return false;

    size_t spare = 0;
    const struct arena *arena;
    DL_FOREACH(heap.arenas, arena)
        spare += is_spare(arena) ? arena_bytes(arena) : 0;
    return candidate->refused || spare > SPARE_BYTES_MAX;
}

static void release_arena(struct arena *arena)
{
    CLEANUP(connection_put) struct connection *connection = connection_find(arena->shared_with);
    if (connection) {
        Pb__Region region = {PB_BASE(region), .id = arena->id};
        Pb__Request request = REQUEST_OF(DROP_REGION, .drop_region = &region);
        connection_notify(connection, &request);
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

/* Releases all empty arenas, to make room under a limit. Returns true if there were any. */
static bool release_spares(void)
{
    struct arena *arena, *next;
    lock_memory();
    DL_FOREACH_SAFE(heap.arenas, arena, next)
        if (is_spare(arena))
            retire_arena(arena);
    const bool any = heap.retired;
    unlock_and_release();
    return any;
}

/* The kernel would accept any size, and then kill the process when it touches the pages. */
static bool could_fit(size_t bytes)
{
    return bytes <= 64 * MIB ||
           (bytes <= REGION_BYTES_MAX && bytes <= (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize());
}

/* A new arena is no larger than `arena_bytes_max`, unless the block needs more. */
static void *allocate(size_t bytes, size_t arena_bytes_max)
{
    void *pointer = NULL;
    int r = -ENOMEM;

    for (int attempt = 0; r < 0 && could_fit(bytes) && attempt < 2; attempt++) {
        if (attempt > 0 && !release_spares())
            break;
        lock_memory();
        r = take_block(bytes, arena_bytes_max, &pointer);
        unlock_memory();
    }
    if (r < 0)
        fail(COLLD_ERR_SYSTEM, "cannot allocate %zu bytes of shared memory: %s", bytes, limit_explain(-r));
    return pointer;
}

void *colld_alloc(size_t bytes)
{
    return allocate(bytes, ARENA_BYTES_MAX);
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

/* Stops allocating from an arena that the daemon refused. It is released with its last block. */
static void mark_refused(struct arena *arena)
{
    lock_memory();
    arena->refused = true;
    for (struct run **unfilled = heap.unfilled; unfilled < heap.unfilled + SIZE_CLASSES; unfilled++) {
        struct run *run, *next;
        DL_FOREACH_SAFE(*unfilled, run, next) {
            if (run->arena != arena)
                continue;
            DL_DELETE(*unfilled, run);
            if (run->used == 0)
                run_free(run);
        }
    }
    unlock_memory();
}

static colld_status ask_to_add(const struct arena *arena, struct connection *connection)
{
    Pb__Region region = {PB_BASE(region), .id = arena->id};
    Pb__Request request = REQUEST_OF(ADD_REGION, .add_region = &region);
    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    return connection_request(connection, &request, arena->fd, clock_now() + ANSWER_TIMEOUT, &answer);
}

/* Returns true if the user's account or the daemon itself had no room. */
static bool is_refusal(colld_status status)
{
    return status == COLLD_ERR_LIMIT || status == COLLD_ERR_SYSTEM;
}

bool memory_has_arena(uint32_t id)
{
    const struct arena *arena;
    lock_memory();
    DL_SEARCH_SCALAR(heap.arenas, arena, id, id);
    unlock_memory();
    return arena;
}

place memory_place(const struct buffer *buffer)
{
    return (place)buffer->arena->id << PLACE_OFFSET_BITS | buffer->offset;
}

colld_status memory_share(const struct buffer *buffer, struct connection *connection)
{
    struct arena *arena = buffer->arena;

    /* Two threads may both get here. The daemon accepts the same arena twice. */
    if (arena->shared_with != connection->serial) {
        colld_status status = ask_to_add(arena, connection);
        if (is_refusal(status) && release_spares())
            status = ask_to_add(arena, connection);
        if (is_refusal(status))
            mark_refused(arena);
        if (status != COLLD_OK)
            return status;
        arena->shared_with = connection->serial;
    }
    return COLLD_OK;
}

colld_status memory_alloc_shared(size_t bytes, struct connection *connection, void **memory,
                                 struct buffer *buffer)
{
    for (size_t arena_bytes_max = ARENA_BYTES_MAX;;) {
        void *block = allocate(bytes, arena_bytes_max);
        if (!block)
            return COLLD_ERR_SYSTEM;

        lock_memory();
        buffer->arena = arena_at(block, &buffer->offset);
        unlock_memory();
        const size_t tried = arena_bytes(buffer->arena);
        const colld_status status = memory_share(buffer, connection);
        if (status == COLLD_OK) {
            *memory = block;
            return COLLD_OK;
        }

        colld_free(block);
        if (!is_refusal(status) || tried <= roundup(bytes, PAGE_BYTES))
            return status;
        arena_bytes_max = MIN(arena_bytes_max, tried) / 2;
    }
}
