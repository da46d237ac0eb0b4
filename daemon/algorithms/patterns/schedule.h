/* One node's part in an algorithm, as steps and what each waits for. It knows neither UCX nor memory. */
#pragma once

#include "daemon/algorithms/patterns/shape.h"

typedef uint32_t step_id;
#define STEP_NONE UINT32_MAX

enum step_kind {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_EXPOSE, /* lets the peer put to or get from a span, and lasts until it has */
    STEP_PUT, /* these two also wait for the peer to expose the other end */
    STEP_GET,
    STEP_REDUCE,
    STEP_COPY, /* each source to its own equal part of the span, which it need not fill */
    STEP_JOIN, /* does nothing, after several others */
};

/* From one node to another, the nth send meets the nth receive, and the nth expose the nth put or get. */
enum way {
    WAY_SEND,
    WAY_RECEIVE,
    WAY_EXPOSE,
    WAY_ACCESS,
};

struct step {
    enum step_kind kind;
    struct span span; /* on this node */
    uint32_t peer, ordinal;
    bool credit; /* an empty message that is there only for flow control */
    uint32_t first_source, source_count;
    uint32_t waits; /* how many steps it comes after */
    uint32_t first_edge; /* of the steps that come after it, or STEP_NONE */
};

static inline bool step_has_peer(const struct step *step)
{
    return step->kind <= STEP_GET;
}

struct edge {
    step_id step;
    uint32_t next;
};

/* A step that has a peer. */
struct contact {
    uint32_t peer;
    enum way way;
    step_id step;
};

/* Starts as zeros. Running out of memory is noted once, for schedule_build to report. */
struct schedule {
    struct step *steps;
    struct edge *edges;
    struct span *sources;
    struct contact *contacts; /* sorted */
    uint32_t step_count, edge_count, source_count, contact_count;
    size_t scratch_bytes;
    bool failed;
};

typedef void builder(struct schedule *schedule, const struct shape *shape);

/* Replaces what `schedule` held. Returns 0 or -ENOMEM. */
int schedule_build(struct schedule *schedule, builder *build, const struct shape *shape);
void schedule_clear(struct schedule *schedule);

/* The step that a peer's packet is for, or STEP_NONE. */
step_id schedule_match(const struct schedule *schedule, enum way way, uint32_t peer, uint32_t ordinal);

/* For algorithms. Any `after` may be STEP_NONE. */

struct span schedule_scratch(struct schedule *schedule, size_t length);
step_id schedule_send(struct schedule *schedule, uint32_t peer, struct span span, step_id after);

/* A receive waits for nothing: data lands as it arrives. So its span must be unused, or else the peer must
 * be unable to send before this node has finished with the span. */
step_id schedule_receive(struct schedule *schedule, uint32_t peer, struct span span);

/* Any of the kinds that have a peer. A receive ignores `after`. */
step_id schedule_transfer(struct schedule *schedule, enum step_kind kind, uint32_t peer, struct span span,
                          step_id after);

/* `out` may be one of the sources, which are combined from first to last. */
step_id schedule_reduce(struct schedule *schedule, struct span out, const struct span *sources,
                        uint32_t count, step_id after);
step_id schedule_copy(struct schedule *schedule, struct span out, const struct span *sources, uint32_t count,
                      step_id after);
/* One more source for the latest step. */
void schedule_add_source(struct schedule *schedule, struct span source);

/* Comes after `after`, and after every step from `first` to the latest. */
step_id schedule_join(struct schedule *schedule, step_id first, step_id after);
/* Has `step` come after one more, and returns `step`. */
step_id schedule_also_after(struct schedule *schedule, step_id step, step_id after);

/* The id that the next step will get. */
static inline step_id schedule_mark(const struct schedule *schedule)
{
    return schedule->step_count;
}
