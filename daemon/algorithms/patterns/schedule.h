/* A schedule is one node's part in an algorithm: a graph of steps and their dependencies. It refers to
 * data by offset and to peers by number, so it is independent of UCX and of real memory. */
#pragma once

#include "daemon/algorithms/patterns/shape.h"

typedef uint32_t step_id;
#define STEP_NONE UINT32_MAX

enum step_kind {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_EXPOSE, /* lets the peer put to or get from a span, and ends when it has done so */
    STEP_PUT, /* these two also wait for the peer to expose the other end */
    STEP_GET,
    STEP_REDUCE,
    STEP_COPY, /* copies each source to its own equal part of the span, which it need not fill */
    STEP_JOIN, /* does nothing; it only waits for several other steps */
};

/* The classes in which transfers are matched. Between two nodes, the nth send matches the nth receive, and
 * the nth expose matches the nth put or get. */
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
    bool final; /* it writes its span, and no later step writes any of it */
    step_id reduced_by; /* of a receive: its only reader, if that reduces it with one other span */
    uint32_t first_source, source_count;
    uint32_t waits; /* the number of steps that it depends on */
    uint32_t first_edge; /* heads the list of steps that depend on it; STEP_NONE if empty */
};

/* Returns true if the step communicates with another node. */
static inline bool step_has_peer(const struct step *step)
{
    return step->kind <= STEP_GET;
}

struct edge {
    step_id step;
    uint32_t next;
};

/* An entry in the index of steps by peer. */
struct contact {
    uint32_t peer;
    enum way way;
    step_id step;
};

/* Zero-initialize it. A failed allocation sets `failed`, and schedule_build reports it, so algorithms need
 * no error checks. */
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

/* Replaces the contents of `schedule` with the steps from `build`, and adds credits. Returns 0 or -ENOMEM. */
int schedule_build(struct schedule *schedule, builder *build, const struct shape *shape);
/* Frees the schedule's arrays, and leaves it empty. */
void schedule_clear(struct schedule *schedule);

/* Returns the step that matches a peer's packet, or STEP_NONE. */
step_id schedule_match(const struct schedule *schedule, enum way way, uint32_t peer, uint32_t ordinal);

/* The functions below are for algorithms. Those that add a step return its id. The step depends on
 * `after`, which may be STEP_NONE. */

/* Reserves `length` bytes of BUFFER_SCRATCH. */
struct span schedule_scratch(struct schedule *schedule, size_t length);
/* Adds a send of `span` to `peer`. */
step_id schedule_send(struct schedule *schedule, uint32_t peer, struct span span, step_id after);

/* Adds a receive. It has no dependencies, because data is written as it arrives. So `span` must be unused,
 * or the peer must be unable to send before this node has finished with it. */
step_id schedule_receive(struct schedule *schedule, uint32_t peer, struct span span);

/* Adds a step of any kind that has a peer. A receive ignores `after`. */
step_id schedule_transfer(struct schedule *schedule, enum step_kind kind, uint32_t peer, struct span span,
                          step_id after);

/* Adds a reduction of `sources`, from first to last, into `out`, which may be one of them. */
step_id schedule_reduce(struct schedule *schedule, struct span out, const struct span *sources,
                        uint32_t count, step_id after);
/* Adds a copy of `sources` into `out`; see STEP_COPY. */
step_id schedule_copy(struct schedule *schedule, struct span out, const struct span *sources, uint32_t count,
                      step_id after);
/* Appends a source to the most recently added step. */
void schedule_add_source(struct schedule *schedule, struct span source);

/* Adds a step that waits for `after`, and for every step from `first` to the most recent. */
step_id schedule_join(struct schedule *schedule, step_id first, step_id after);
/* Makes `step` depend on `after` as well, and returns `step`. */
step_id schedule_also_after(struct schedule *schedule, step_id step, step_id after);

/* Makes the most recent step wait for the earlier ones, from `first` on, that it conflicts with: every
 * receive, and each send from its span. */
void schedule_after_conflicts(struct schedule *schedule, step_id first);

/* Returns the id that the next step will get. */
static inline step_id schedule_mark(const struct schedule *schedule)
{
    return schedule->step_count;
}
