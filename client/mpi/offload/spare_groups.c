/* The groups of communicators that have just been freed. */
#include "client/mpi/offload/spare_groups.h"

#include "client/mpi/base/thread.h"

#define SPARES_MAX 8

static struct {
    pthread_mutex_t lock;
    pthread_cond_t emptied;
    struct spare {
        struct formed_group formed;
        int64_t until;
    } each[SPARES_MAX];
    pthread_t thread;
    bool thread_runs, thread_is_joinable;
} spares = {.lock = PTHREAD_MUTEX_INITIALIZER, .emptied = PTHREAD_COND_INITIALIZER};

/* Returns when the next of the remaining groups is due, or NEVER. */
static int64_t leave_those_due(int64_t now)
{
    int64_t next = NEVER;
    for (struct spare *spare = spares.each; spare < spares.each + SPARES_MAX; spare++) {
        if (spare->until <= now)
            colld_leave(TAKE(spare->formed.group));
        else if (spare->formed.group)
            next = MIN(next, spare->until);
    }
    return next;
}

static void *leave_until_empty(UNUSED void *context)
{
    pthread_mutex_lock(&spares.lock);
    for (int64_t next; (next = leave_those_due(clock_now())) != NEVER;) {
        const struct timespec deadline = clock_timespec(next);
        pthread_cond_clockwait(&spares.emptied, &spares.lock, CLOCK_MONOTONIC, &deadline);
    }
    spares.thread_runs = false;
    pthread_mutex_unlock(&spares.lock);
    return NULL;
}

static bool run_thread(void)
{
    if (!spares.thread_runs && spares.thread_is_joinable)
        pthread_join(spares.thread, NULL);
    if (!spares.thread_runs)
        spares.thread_runs = spares.thread_is_joinable =
            thread_start(&spares.thread, leave_until_empty, NULL);
    return spares.thread_runs;
}

void spare_groups_add(struct formed_group formed)
{
    pthread_mutex_lock(&spares.lock);
    struct spare *spare = spares.each;
    while (spare < spares.each + SPARES_MAX && spare->formed.group)
        spare++;
    if (spare < spares.each + SPARES_MAX && run_thread())
        *spare = (struct spare){formed, clock_now() + SPARE_TIME};
    else
        colld_leave(formed.group);
    pthread_mutex_unlock(&spares.lock);
}

/* Ranks may free their communicators in different orders, so the choice goes by serial. */
struct formed_group spare_groups_take(uint64_t ranks_hash)
{
    struct formed_group *oldest = NULL, taken = {0};

    pthread_mutex_lock(&spares.lock);
    for (struct spare *spare = spares.each; spare < spares.each + SPARES_MAX; spare++)
        if (spare->formed.group && spare->formed.identity.ranks_hash == ranks_hash &&
            (!oldest || spare->formed.identity.serial < oldest->identity.serial))
            oldest = &spare->formed;
    if (oldest) {
        taken = *oldest;
        oldest->group = NULL;
    }
    pthread_mutex_unlock(&spares.lock);
    return taken;
}

void spare_groups_clear(void)
{
    pthread_mutex_lock(&spares.lock);
    leave_those_due(NEVER);
    pthread_cond_signal(&spares.emptied);
    pthread_mutex_unlock(&spares.lock);
}

void spare_groups_end(void)
{
    spare_groups_clear();
    if (spares.thread_is_joinable)
        pthread_join(spares.thread, NULL);
    spares.thread_is_joinable = false;
}
