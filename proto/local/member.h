/* A member's own part in a call: passing private memory through the windows, and lending its core. */
#pragma once

#include "proto/local/blocks.h"

struct member_part {
    struct local_call call;
    uint32_t member;

    enum reduce_mode reduce_mode;
    const uint8_t *input; /* NULL if the shared segment has all of it, or the daemon reads it */
    uint8_t *output; /* NULL if there is none, or the daemon writes it */
    uint64_t marks[MARK_COUNT];
    unsigned moved; /* a bit for each mark that the last step moved */

    /* For a call that is not of vectors. */
    const struct blocks *blocks; /* for each side */
    bool uncut; /* the daemon has yet to say how many fragments there are */
    struct reduction reduction;
    struct strip *own[SIDES]; /* in the member's buffers */
    struct strip
        *passed[SIDES]; /* on the shared segment: where its input goes, and what its output is made from */
    uint32_t first_source, source_count; /* whose inputs `passed[OUTPUT]` are, if members do the work */
};

/* Makes room for calls that are not of vectors. member_part_close also closes the call, and accepts zeros. */
int member_part_reserve(struct member_part *part);
void member_part_close(struct member_part *part);

/* Puts a vector's first fragment on the shared segment, before the post. For a call that is not inline, the
 * member must have retired all earlier calls. */
void member_give_first(const struct group_shm *shm, uint32_t member, uint64_t number, size_t bytes,
                       const void *input);

/* Nobody reads the marks of a call that fits one fragment and has no slices. */
static inline bool member_publishes_marks(const struct member_part *part)
{
    return part->call.fragments > 1 || part->reduce_mode == REDUCE_SLICED;
}

/* After local_call_begin. `blocks` has an entry for each side, and must last until the call is done. */
void member_begin(struct member_part *part, enum reduce_mode reduce_mode, const void *input, void *output,
                  const struct blocks *blocks);

/* Does what can be done at once, up to a fragment of each stage, and says whether there was anything. */
bool member_step(struct member_part *part);

/* After a step that moved, and a fence: whether other members may have been waiting for just that. Most wait
 * for a stage of all members, so only the last to take it need wake them. */
bool member_frees_others(const struct member_part *part);
bool member_is_done(const struct member_part *part);
