/* Sends systemd the daemon's status line and watchdog keep-alives. */
#include "daemon/watchdog.h"

#include <errno.h>
#include <systemd/sd-daemon.h>

#include "daemon/status/answers.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

#define STATUS_INTERVAL (2 * SECOND)
#define TICKS_PER_TIMEOUT 4

struct watchdog {
    struct daemon *daemon;
    struct event *timer;
    int64_t interval;
    bool has_watchdog;
    unsigned missed; /* consecutive ticks at which a data thread did not respond */
    char status[128];
};

static void notify_status(struct watchdog *watchdog)
{
    const Pb__DaemonInfo info = describe_daemon(&watchdog->daemon->status);
    char status[sizeof(watchdog->status)] = "";
    const int length =
        snprintf(status, sizeof(status), "groups: %u, processes: %u", info.groups, info.clients);
    if (info.nodes > 1)
        snprintf(status + length, sizeof(status) - (size_t)length,
                 ", peers: %u connected and %u unreachable of %u", info.peers_connected,
                 info.peers_unreachable, info.nodes - 1);

    if (strcmp(status, watchdog->status) != 0)
        sd_notifyf(false, "STATUS=%s", status);
    memcpy(watchdog->status, status, sizeof(status));
}

static void feed_watchdog(struct watchdog *watchdog)
{
    const struct engine_pool *pool = &watchdog->daemon->runtime.engine_pool;
    uint32_t silent = UINT32_MAX;
    for (uint32_t worker = 0; worker < pool->count; worker++)
        if (!engine_ping(pool->engines[worker]))
            silent = worker;

    watchdog->missed = silent == UINT32_MAX ? 0 : watchdog->missed + 1;
    if (!watchdog->missed)
        sd_notify(false, "WATCHDOG=1");
    else if (watchdog->missed == 2)
        log_error("data thread %u does not answer, so the watchdog may restart the daemon", silent);
}

static void on_tick(UNUSED int fd, UNUSED short what, void *context)
{
    struct watchdog *watchdog = context;
    notify_status(watchdog);
    if (watchdog->has_watchdog)
        feed_watchdog(watchdog);
    timer_set(watchdog->timer, watchdog->interval);
}

void watchdog_free(struct watchdog *watchdog)
{
    if (watchdog && watchdog->timer)
        event_free(watchdog->timer);
    free(watchdog);
}
DEFINE_CLEANUP(struct watchdog *, watchdog_free)

int watchdog_new(struct daemon *daemon, struct watchdog **out)
{
    if (!getenv("NOTIFY_SOCKET"))
        return 0;

    CLEANUP(watchdog_free) struct watchdog *watchdog = malloc(sizeof(*watchdog));
    uint64_t microseconds = 0;
    if (!watchdog)
        return -ENOMEM;
    *watchdog =
        (struct watchdog){daemon, evtimer_new(daemon->runtime.base, on_tick, watchdog), STATUS_INTERVAL,
                          .has_watchdog = sd_watchdog_enabled(false, &microseconds) > 0};
    if (watchdog->has_watchdog)
        watchdog->interval = MIN(watchdog->interval, (int64_t)microseconds * MICROSECOND / TICKS_PER_TIMEOUT);
    if (!watchdog->timer || timer_set(watchdog->timer, 0) < 0)
        return -ENOMEM;
    *out = TAKE(watchdog);
    return 0;
}
