/* A member's own part in a call: passing private memory through the windows, and lending its core. */
#pragma once

#include "proto/local/call.h"

struct member_part {
    struct local_call call;
    uint32_t member;

    enum labour labour;
    const uint8_t *input; /* NULL if the board has all of it, or the daemon reads it */
    uint8_t *output; /* NULL if there is none, or the daemon writes it */
    uint64_t marks[MARK_COUNT];
};

/* Puts the first fragment on the board, before the post. For a call that is not inline, the member must
 * have retired all earlier calls. */
void member_give_first(const struct board *board, uint32_t member, uint64_t number, size_t bytes,
                       const void *input);

/* Nobody reads the marks of a call that fits one fragment and has no slices. */
static inline bool member_publishes_marks(const struct member_part *part)
{
    return part->call.fragments > 1 || part->labour == LABOUR_SLICES;
}

/* After local_call_begin. */
void member_begin(struct member_part *part, enum labour labour, const void *input, void *output);

/* Does what can be done at once, up to a fragment of each stage, and says whether there was anything. */
bool member_step(struct member_part *part);

bool member_is_done(const struct member_part *part);
