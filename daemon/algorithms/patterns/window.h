/* Talks to peers in turns, with at most `shape->window` turns unfinished. */
#pragma once

#include "daemon/algorithms/patterns/schedule.h"

#define WINDOW_MAX 64

struct window {
    struct schedule *schedule;
    uint32_t width, turns;
    step_id after; /* what the steps of this turn are to come after */
    step_id first; /* of this turn */
    step_id ends[WINDOW_MAX];
};

static inline void window_open(struct window *window, struct schedule *schedule, const struct shape *shape,
                               step_id after)
{
    *window = (struct window){schedule, shape->window, .after = after, .first = schedule_mark(schedule)};
    for (uint32_t i = 0; i < window->width; i++)
        window->ends[i] = after;
}

/* Ends a turn. One that had no steps does not count. */
static inline void window_turn(struct window *window)
{
    if (window->first == schedule_mark(window->schedule))
        return;
    window->ends[window->turns++ % window->width] =
        schedule_join(window->schedule, window->first, window->after);
    window->after = window->ends[window->turns % window->width];
    window->first = schedule_mark(window->schedule);
}

/* A transfer in this turn, unless there is nothing to move. Both ends know that, since both know the length.
 */
static inline void window_transfer(struct window *window, enum step_kind kind, uint32_t peer,
                                   struct span span)
{
    if (span.length)
        schedule_transfer(window->schedule, kind, peer, span, window->after);
}
