/* One node's part in an algorithm, as steps and what each waits for. It knows neither UCX nor memory. */
#pragma once

#include "proto/base/base.h"

enum buffer {
    BUFFER_DATA, /* the node's contribution at the start, and its result at the end */
    BUFFER_SCRATCH,
    BUFFER_COUNT,
};

struct span {
    enum buffer buffer;
    size_t offset, length;
};

/* What an algorithm is asked to do. It has no padding, so shapes can be compared as bytes. */
struct shape {
    uint32_t size, self, root; /* in nodes */
    uint32_t radix;
    size_t count, element_bytes;
};

typedef uint32_t step_id;
#define STEP_NONE UINT32_MAX

enum step_kind {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_REDUCE,
    STEP_JOIN, /* does nothing, after several others */
};

struct step {
    enum step_kind kind;
    struct span span; /* what is sent, received or written */
    uint32_t peer;
    uint32_t ordinal; /* the nth send from one node to another meets the nth receive there */
    uint32_t first_source, source_count;
    uint32_t waits; /* how many steps it comes after */
    uint32_t first_edge; /* of the steps that come after it, or STEP_NONE */
};

struct edge {
    step_id step;
    uint32_t next;
};

/* Starts as zeros. Running out of memory is noted once, for schedule_build to report. */
struct schedule {
    struct step *steps;
    struct edge *edges;
    struct span *sources;
    uint32_t step_count, edge_count, source_count;
    size_t scratch_bytes;
    bool failed;
};

typedef void algorithm(struct schedule *schedule, const struct shape *shape);

/* Replaces what `schedule` held. Returns 0 or -ENOMEM. */
int schedule_build(struct schedule *schedule, algorithm *build, const struct shape *shape);
void schedule_clear(struct schedule *schedule);

/* The receive that a message is for, or STEP_NONE. */
step_id schedule_match(const struct schedule *schedule, uint32_t peer, uint32_t ordinal);

/* For algorithms. */

struct span schedule_scratch(struct schedule *schedule, size_t length);
step_id schedule_send(struct schedule *schedule, uint32_t peer, struct span span, step_id after);

/* A receive waits for nothing: data lands as it arrives. So its span must be unused, or else the peer must
 * be unable to send before this node has finished with the span. */
step_id schedule_receive(struct schedule *schedule, uint32_t peer, struct span span);

/* `out` may be one of the sources, which are combined from first to last. */
step_id schedule_reduce(struct schedule *schedule, struct span out, const struct span *sources,
                        uint32_t count, step_id after);

/* Comes after `after`, and after every step from `first` to the latest. */
step_id schedule_join(struct schedule *schedule, step_id first, step_id after);

/* The id that the next step will get. */
static inline step_id schedule_mark(const struct schedule *schedule)
{
    return schedule->step_count;
}
