/* One spell of waiting without progress. */
#include "client/lib/process/lull.h"

#include "client/lib/process/idle.h"
#include "proto/base/yield.h"

/* The idle callback may make system calls, so most short lulls do without it. */
#define SHORT_LULL (50 * MICROSECOND)
#define SHORT_LULLS_TIME (500 * MICROSECOND)
/* For a member that keeps nobody from a core. A busy hypervisor runs virtual cores that wake one another on
 * one real core, where they go on sleeping in turn; this outlasts the hiccups that would start that. */
#define OWN_CORE_YIELD_TIME (2 * MILLISECOND)

static _Thread_local struct {
    struct yielder yielder;
    int64_t idled; /* when it last ran the callback before a yield */
} thread;

bool lull_yield(struct lull *lull, int64_t now, int64_t round)
{
    if (!lull->since)
        lull->since = now;
    const int64_t longest = round ? YIELD_TIME + round : OWN_CORE_YIELD_TIME;
    if (!lull->stays_awake && (now - lull->since >= longest || !yield_pays(&thread.yielder, now)))
        return false;

    const bool is_due = now - lull->since >= SHORT_LULL || now - thread.idled >= SHORT_LULLS_TIME;
    if (!lull->locked && (is_due || lull->stays_awake)) {
        thread.idled = now;
        lull->stays_awake = idle_run() == 0;
    }
    yield_core(&thread.yielder, now, round);
    return true;
}

void lull_sleep(struct lull *lull, const struct board *board, int64_t longest)
{
    if (!lull->ticket) {
        lull->ticket = board_arm(board);
        return;
    }
    const int64_t interval = idle_run();
    lull->stays_awake = interval == 0;
    if (!lull->stays_awake)
        board_sleep(board, lull->ticket, MIN(interval, longest));
    lull->ticket = 0;
}
