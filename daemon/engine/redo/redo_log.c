/* A group's redo log. */
#include "daemon/engine/redo/redo_log.h"

#include <errno.h>
#include <sys/mman.h>

#include "daemon/algorithms/choice.h"

/* This node's open exchanges, and those of the node that is furthest behind. */
#define LOGGED_CALLS (2 * (size_t)EXCHANGES_MAX)
/* Each node's open exchanges have up to twice PIGGYBACK_BYTES_MAX. One more is lost where the ring wraps. */
#define PAYLOAD_RING_BYTES (5 * (size_t)PIGGYBACK_BYTES_MAX)
/* The file has the head, and then the memory of each of the two calls' segments. */
#define PART_BYTES (REDO_LOG_FILE_BYTES / 3)

struct redo_head {
    uint64_t crashed_call, crashes;
    struct segment_ring {
        _Atomic uint64_t call; /* the stamp */
        uint64_t slots, slot_bytes;
        _Atomic uint64_t end;
    } rings[2];

    /* A group on one node uses none of the rest. */
    _Atomic uint64_t verdict_call; /* the stamp */
    struct sig_check verdict;
    uint64_t payload_end; /* counts bytes since the start, as `payload_at` does */
    struct logged_call calls[LOGGED_CALLS];
    uint8_t payloads[PAYLOAD_RING_BYTES];
};

struct logged_segment {
    _Atomic uint64_t end; /* the stamp: its number plus one */
    uint64_t call;
    size_t count, bytes[BUFFER_SCRATCH];
    struct contribution contribution;
    size_t bounds[]; /* both arrays, and then the data */
};

size_t redo_log_bytes(uint32_t nodes)
{
    return nodes > 1 ? sizeof(struct redo_head) : offsetof(struct redo_head, verdict_call);
}

static void *map(const struct redo_log *log, unsigned part, size_t bytes)
{
    void *base = log->fd < 0
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, log->fd, part * PART_BYTES);
    return base == MAP_FAILED ? NULL : base;
}

int redo_log_open(struct redo_log *log, int fd, uint32_t nodes, struct account *account)
{
    *log = (struct redo_log){.fd = fd, .nodes = nodes, .account = account};
    log->head = map(log, 0, redo_log_bytes(nodes));
    return log->head ? 0 : -errno;
}

static void unmap_segments(struct segment_memory *memory)
{
    if (memory->base)
        munmap(memory->base, memory->bytes);
    charge_release(&memory->charge);
    *memory = (struct segment_memory){0};
}

void redo_log_close(struct redo_log *log)
{
    for (size_t i = 0; i < LENGTH(log->memory); i++)
        unmap_segments(&log->memory[i]);
    if (log->head)
        munmap(TAKE(log->head), redo_log_bytes(log->nodes));
}

/* The log is read only after this thread has stopped, so only the compiler could reorder the writes. */
static void stamp(_Atomic uint64_t *field, uint64_t value)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(field, value, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

void redo_log_put_call(struct redo_log *log, uint64_t number, const struct agreement_msg *msg,
                       size_t capacity)
{
    struct redo_head *head = log->head;
    struct logged_call *call = &head->calls[number % LOGGED_CALLS];
    const bool wraps = head->payload_end % PAYLOAD_RING_BYTES + msg->bytes > PAYLOAD_RING_BYTES;

    stamp(&call->number, 0);
    call->payload_at = wraps ? roundup(head->payload_end, PAYLOAD_RING_BYTES) : head->payload_end;
    call->capacity = capacity;
    call->msg = *msg;
    head->payload_end = call->payload_at + msg->bytes;
    memcpy(head->payloads + call->payload_at % PAYLOAD_RING_BYTES, msg_payload(msg), msg->bytes);
    stamp(&call->number, number);
}

const struct logged_call *redo_log_find_call(const struct redo_log *log, uint64_t number)
{
    const struct logged_call *call = &log->head->calls[number % LOGGED_CALLS];
    return call->number == number && log->head->payload_end - call->payload_at <= PAYLOAD_RING_BYTES ? call
                                                                                                     : NULL;
}

void redo_log_read_call(const struct redo_log *log, const struct logged_call *call, struct agreement_msg *msg)
{
    *msg = call->msg;
    memcpy(msg_payload(msg), log->head->payloads + call->payload_at % PAYLOAD_RING_BYTES, msg->bytes);
    if (log->head->verdict_call == call->number) {
        msg->sig_check = log->head->verdict;
        msg->flags |= MSG_IS_VERDICT;
    }
}

void redo_log_put_verdict(struct redo_log *log, uint64_t number, const struct sig_check *verdict)
{
    stamp(&log->head->verdict_call, 0);
    log->head->verdict = *verdict;
    stamp(&log->head->verdict_call, number);
}

static struct segment_ring *find_ring(const struct redo_log *log, uint64_t call)
{
    struct segment_ring *rings = log->head->rings;
    return rings[0].call == call ? &rings[0] : rings[1].call == call ? &rings[1] : NULL;
}

uint64_t redo_log_segments_end(const struct redo_log *log, uint64_t call)
{
    const struct segment_ring *ring = find_ring(log, call);
    return ring ? ring->end : 0;
}

/* Memory that has been mapped stays so, since the next call would otherwise take page faults. */
static int map_ring(struct redo_log *log, const struct segment_ring *ring)
{
    const unsigned index = (unsigned)(ring - log->head->rings);
    struct segment_memory *memory = &log->memory[index];
    const size_t bytes = roundup(ring->slots * ring->slot_bytes, CELL_BYTES);
    if (bytes <= memory->bytes)
        return 0;

    unmap_segments(memory);
    if (account_charge(log->account, RESOURCE_MEMORY, bytes, &memory->charge) < 0)
        return -EDQUOT;
    memory->base = bytes <= PART_BYTES ? map(log, 1 + index, bytes) : NULL;
    memory->bytes = memory->base ? bytes : 0;
    return memory->base ? 0 : -ENOMEM;
}

static struct logged_segment *slot_of(const struct redo_log *log, const struct segment_ring *ring,
                                      uint64_t index)
{
    return (struct logged_segment *)(log->memory[ring - log->head->rings].base +
                                     index % ring->slots * ring->slot_bytes);
}

static size_t bounds_bytes(const struct redo_log *log)
{
    return ((size_t)log->nodes + 1) * sizeof(size_t);
}

static size_t header_bytes(const struct redo_log *log)
{
    return roundup(sizeof(struct logged_segment) + 2 * bounds_bytes(log), 64);
}

/* Sets `ranges` to what lies before and after the local part. */
static void list_ranges(struct contribution contribution, struct byte_range ranges[2])
{
    ranges[0] =
        (struct byte_range){contribution.whole.from, MAX(contribution.local.from, contribution.whole.from)};
    ranges[1] =
        (struct byte_range){MAX(contribution.local.to, contribution.whole.from), contribution.whole.to};
}

static struct segment_ring *begin_ring(const struct redo_log *log, uint64_t call, uint64_t slots,
                                       size_t slot_bytes)
{
    struct segment_ring *rings = log->head->rings, *older = &rings[rings[1].call < rings[0].call];

    stamp(&older->call, 0);
    older->slots = slots;
    older->slot_bytes = roundup(slot_bytes, 64);
    older->end = 0;
    stamp(&older->call, call);
    return older;
}

static uint8_t *copy_range(uint8_t *to, const struct segment *segment, struct byte_range range)
{
    for (size_t at = range.from; at < range.to;) {
        const struct piece piece =
            address_map_find(&segment->current, segment->buffers[BUFFER_DATA] + at, range.to - at);
        to = mempcpy(to, piece.at, piece.bytes);
        at += piece.bytes;
    }
    return to;
}

int redo_log_put_segment(struct redo_log *log, uint64_t call, uint64_t index, uint64_t slots,
                         const struct segment *segment, struct contribution contribution)
{
    struct byte_range ranges[2];
    list_ranges(contribution, ranges);
    const size_t bytes = header_bytes(log) + ranges[0].to - ranges[0].from + ranges[1].to - ranges[1].from;
    struct segment_ring *ring = find_ring(log, call) ?: begin_ring(log, call, slots, bytes);
    const int r = bytes <= ring->slot_bytes ? map_ring(log, ring) : -ENOMEM;
    if (r < 0)
        return r;

    struct logged_segment *logged = slot_of(log, ring, index);
    stamp(&logged->end, 0);
    logged->call = call;
    logged->count = segment->count;
    logged->contribution = contribution;
    memcpy(logged->bytes, segment->bytes, sizeof(logged->bytes));
    memcpy(mempcpy(logged->bounds, segment->bounds, bounds_bytes(log)), segment->result_bounds,
           bounds_bytes(log));
    copy_range(copy_range((uint8_t *)logged + header_bytes(log), segment, ranges[0]), segment, ranges[1]);
    stamp(&logged->end, index + 1);
    stamp(&ring->end, index + 1);
    return 0;
}

const struct logged_segment *redo_log_find_segment(struct redo_log *log, uint64_t call, uint64_t index)
{
    const struct segment_ring *ring = find_ring(log, call);
    if (!ring || index >= ring->end || ring->end - index > ring->slots || map_ring(log, ring) < 0)
        return NULL;
    const struct logged_segment *logged = slot_of(log, ring, index);
    return logged->end == index + 1 && logged->call == call ? logged : NULL;
}

void logged_segment_measure(const struct redo_log *log, const struct logged_segment *logged,
                            struct segment *segment)
{
    segment->count = logged->count;
    memcpy(segment->bytes, logged->bytes, sizeof(segment->bytes));
    memcpy(segment->bounds, logged->bounds, bounds_bytes(log));
    memcpy(segment->result_bounds, logged->bounds + log->nodes + 1, bounds_bytes(log));
}

bool logged_segment_collect(const struct redo_log *log, const struct logged_segment *logged,
                            const struct segment *segment)
{
    const uint8_t *from = (const uint8_t *)logged + header_bytes(log);
    struct byte_range ranges[2];
    if (logged->bytes[BUFFER_DATA] != segment->bytes[BUFFER_DATA])
        return false;

    list_ranges(logged->contribution, ranges);
    for (size_t i = 0; i < LENGTH(ranges); from += ranges[i].to - ranges[i].from, i++)
        memcpy(segment->buffers[BUFFER_DATA] + ranges[i].from, from, ranges[i].to - ranges[i].from);
    return true;
}

void redo_log_count_crash(const struct redo_log *log, uint64_t call)
{
    log->head->crashes = log->head->crashed_call == call ? log->head->crashes + 1 : 1;
    log->head->crashed_call = call;
}

uint64_t redo_log_crashes(const struct redo_log *log, uint64_t *call)
{
    *call = log->head->crashed_call;
    return log->head->crashes;
}
