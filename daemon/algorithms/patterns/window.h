/* A sliding window over peers. The steps for one peer form a turn, and at most `shape->window` turns are
 * unfinished at a time. */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"

#define WINDOW_MAX 64

struct window {
    struct schedule *schedule;
    uint32_t width, turns;
    step_id after; /* the step that this turn's steps depend on */
    step_id first; /* of this turn */
    step_id ends[WINDOW_MAX];
};

/* Starts a window whose first turns depend on `after`. */
static inline void window_open(struct window *window, struct schedule *schedule, const struct shape *shape,
                               step_id after)
{
    *window = (struct window){schedule, shape->window, .after = after, .first = schedule_mark(schedule)};
    for (uint32_t i = 0; i < window->width; i++)
        window->ends[i] = after;
}

/* Ends the current turn. A turn with no steps does not count. */
static inline void window_turn(struct window *window)
{
    if (window->first == schedule_mark(window->schedule))
        return;
    window->ends[window->turns++ % window->width] =
        schedule_join(window->schedule, window->first, window->after);
    window->after = window->ends[window->turns % window->width];
    window->first = schedule_mark(window->schedule);
}

/* Adds a transfer to the current turn, unless `span` is empty. Both ends know the length, so both skip it. */
static inline void window_transfer(struct window *window, enum step_kind kind, uint32_t peer,
                                   struct span span)
{
    if (span.length)
        schedule_transfer(window->schedule, kind, peer, span, window->after);
}
