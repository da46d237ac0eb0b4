/* A member's work in a call: copying private buffers through the windows and, with lending, reducing.
 *
 * Each fragment goes through three stages, and a counter (enum mark) records the progress of each:
 *   MARK_WRITTEN   copy the input into the member's window
 *   MARK_REDUCED  reduce the member's slice (REDUCE_SLICED only)
 *   MARK_COPIED_OUT   copy or reduce the result into the output
 * A member skips a stage by starting with that counter at the number of fragments. */
#pragma once

#include "proto/local/blocks.h"

/* A buffer of which only a moving part is in memory. Each block is a ring, and a piece that starts near a
 * ring's end goes on past it. The owner must keep every fragment in place until all stages have passed it. */
struct member_ring {
    uint32_t bytes; /* 0 if the buffer is whole */
    uint32_t stride; /* from one block's ring to the next */
};

struct member_work {
    struct local_call call;
    uint32_t member;

    enum reduce_mode reduce_mode;
    const uint8_t *input; /* NULL if the shared segment has all of it, or the daemon reads it */
    uint8_t *output; /* NULL if there is none, or the daemon writes it */
    uint64_t marks[MARK_COUNT];
    uint64_t rewinds; /* that it has carried out; see struct progress */
    unsigned moved; /* a bit for each mark that the last step moved */

    /* The caller sets these before member_begin, and `call.inputs` for the inputs that it can reach. */
    uint32_t inputs_in_place; /* how many members' inputs are read where they are */
    bool is_read_in_place; /* this member's is */
    const struct delegation *delegation; /* NULL unless the daemon has done part of the call */
    struct member_ring rings[SIDES];
    uint64_t present; /* if not 0, only this many fragments are in the buffers yet; the caller raises it */

    /* For collectives outside FAMILY_VECTOR. */
    const struct blocks *blocks; /* for each side */
    bool fragments_unknown; /* the number of fragments is not known yet */
    struct reduction reduction;
    struct block_view *own[SIDES]; /* in the member's buffers */
    struct block_view
        *staged[SIDES]; /* on the shared segment: where its input goes, and what its output is made from */
    uint32_t first_source, source_count; /* whose inputs `staged[OUTPUT]` are, if members do the work */
};

/* Allocates what collectives outside FAMILY_VECTOR need, if not yet done. Returns 0 or -ENOMEM. */
int member_work_reserve(struct member_work *work);

/* Frees that memory and closes `work->call`. Accepts a zeroed struct. */
void member_work_close(struct member_work *work);

/* Copies a vector's first fragment to the shared segment. Its cell must be free. */
void member_copy_in_first(const struct group_shm *shm, uint32_t member, uint64_t number, size_t bytes,
                          const void *input);

/* Returns true if other processes read this member's counters. They do not if all inputs came whole with the
 * posts and there are no slices, or if the daemon moves all of this member's data. */
static inline bool member_publishes_marks(const struct member_work *work)
{
    if (work->reduce_mode == REDUCE_BY_DAEMON)
        return work->call.fragments > 1 && (work->input || work->output);
    return work->call.fragments > 1 || work->reduce_mode == REDUCE_SLICED || work->inputs_in_place ||
           work->delegation;
}

/* Starts the member's work, after local_call_begin. `blocks` has an entry for each side, and must stay
 * valid until the call is done. */
void member_begin(struct member_work *work, enum reduce_mode reduce_mode, const void *input, void *output,
                  const struct blocks *blocks);

/* Advances each stage by at most one fragment, without waiting. Returns true if it made progress. */
bool member_step(struct member_work *work);

/* Returns true if the last step may have unblocked other members. Call it after a step that made progress,
 * and a fence. Most waits are for all members to finish a stage, so only the last need wake anyone. */
bool member_unblocks_others(const struct member_work *work);

/* Returns true if every fragment has been through every stage, and nobody needs this member any longer. */
bool member_is_done(const struct member_work *work);

/* Resets what the caller set before member_begin. */
void member_end(struct member_work *work);
