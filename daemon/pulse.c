/* Tells the service manager how the daemon is, and that all its threads still run. */
#include "daemon/pulse.h"

#include <errno.h>
#include <systemd/sd-daemon.h>

#include "daemon/status/answers.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

#define STATUS_INTERVAL (2 * SECOND)
#define BEATS_PER_WATCHDOG 4

struct pulse {
    struct daemon *daemon;
    struct event *timer;
    int64_t interval;
    bool has_watchdog;
    unsigned missed; /* beats in a row */
    char status[128];
};

static void tell_status(struct pulse *pulse)
{
    const Pb__DaemonInfo info = describe_daemon(&pulse->daemon->status);
    char status[sizeof(pulse->status)] = "";
    const int length =
        snprintf(status, sizeof(status), "groups: %u, processes: %u", info.groups, info.clients);
    if (info.nodes > 1)
        snprintf(status + length, sizeof(status) - (size_t)length,
                 ", peers: %u connected and %u unreachable of %u", info.peers_connected,
                 info.peers_unreachable, info.nodes - 1);

    if (strcmp(status, pulse->status) != 0 && !pulse->daemon->handover)
        sd_notifyf(false, "STATUS=%s", status);
    memcpy(pulse->status, status, sizeof(status));
}

static void feed_watchdog(struct pulse *pulse)
{
    const struct crew *crew = &pulse->daemon->runtime.crew;
    uint32_t silent = UINT32_MAX;
    for (uint32_t worker = 0; worker < crew->count; worker++)
        if (!engine_ping(crew->engines[worker]))
            silent = worker;

    pulse->missed = silent == UINT32_MAX ? 0 : pulse->missed + 1;
    if (!pulse->missed)
        sd_notify(false, "WATCHDOG=1");
    else if (pulse->missed == 2)
        log_error("data thread %u does not answer, so the watchdog may restart the daemon", silent);
}

static void on_beat(UNUSED int fd, UNUSED short what, void *context)
{
    struct pulse *pulse = context;
    tell_status(pulse);
    if (pulse->has_watchdog)
        feed_watchdog(pulse);
    timer_set(pulse->timer, pulse->interval);
}

void pulse_free(struct pulse *pulse)
{
    if (pulse && pulse->timer)
        event_free(pulse->timer);
    free(pulse);
}
DEFINE_CLEANUP(struct pulse *, pulse_free)

int pulse_new(struct daemon *daemon, struct pulse **out)
{
    if (!getenv("NOTIFY_SOCKET"))
        return 0;

    CLEANUP(pulse_free) struct pulse *pulse = malloc(sizeof(*pulse));
    uint64_t microseconds = 0;
    if (!pulse)
        return -ENOMEM;
    *pulse = (struct pulse){daemon, evtimer_new(daemon->runtime.base, on_beat, pulse), STATUS_INTERVAL,
                            .has_watchdog = sd_watchdog_enabled(false, &microseconds) > 0};
    if (pulse->has_watchdog)
        pulse->interval = MIN(pulse->interval, (int64_t)microseconds * MICROSECOND / BEATS_PER_WATCHDOG);
    if (!pulse->timer || timer_set(pulse->timer, 0) < 0)
        return -ENOMEM;
    *out = TAKE(pulse);
    return 0;
}
