/* Backoff for a wait that makes no progress. */
#include "client/lib/process/backoff.h"

#include "client/lib/process/idle.h"

/* The idle callback may make system calls. So it runs only once a wait has lasted SHORT_BACKOFF, or if it
 * has not run for IDLE_GAP_MAX. */
#define SHORT_BACKOFF (50 * MICROSECOND)
#define IDLE_GAP_MAX (500 * MICROSECOND)

static _Thread_local struct {
    struct waiter waiter;
    int64_t idled; /* when it last ran the callback before a yield */
} thread;

bool backoff_yield(struct backoff *backoff, int64_t now, int64_t round)
{
    if (backoff->locked && backoff->yields++ == LOCKED_YIELDS)
        return false;
    if (!backoff->since)
        backoff->since = now;
    const int64_t longest = round ? YIELD_TIME + round : OWN_CORE_YIELD_TIME;
    if (!backoff->stays_awake && (now - backoff->since >= longest || !yield_pays(&thread.waiter, now)))
        return false;

    const bool is_due = now - backoff->since >= SHORT_BACKOFF || now - thread.idled >= IDLE_GAP_MAX;
    if (!backoff->locked && (is_due || backoff->stays_awake)) {
        thread.idled = now;
        backoff->stays_awake = idle_run() == 0;
    }
    yield_core(&thread.waiter, now, round);
    return true;
}

void backoff_sleep(struct backoff *backoff, const struct group_shm *shm, int64_t longest)
{
    if (!backoff->ticket) {
        backoff->ticket = shm_arm(shm);
        return;
    }
    const int64_t interval = idle_run();
    backoff->stays_awake = interval == 0;
    if (!backoff->stays_awake)
        shm_sleep(shm, backoff->ticket, MIN(interval, longest));
    backoff->ticket = 0;
}
