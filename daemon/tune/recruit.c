/* A node's part in a tune. */
#include "daemon/tune/recruit.h"

#include <errno.h>

#include "daemon/tune/drill.h"
#include "daemon/util/log.h"

struct recruit {
    uint32_t coach; /* a node */
    uint64_t tune;
};

static void report(const struct tuner *tuner, struct recruit to, const struct result *result)
{
    Pb__Report body = PB__REPORT__INIT;
    body.tune = to.tune;
    body.error = (char *)result->error;
    body.calls = result->calls;
    body.nanoseconds = result->nanoseconds;
    peers_send(tuner->runtime->peers, to.coach, NOTICE(REPORT, .report = &body));
}

void recruit_enlist(struct tuner *tuner, uint32_t coach, uint64_t tune)
{
    const struct recruit wanted = {coach, tune};
    struct result result = {0};

    if (tuner->recruit) {
        snprintf(result.error, sizeof(result.error), "it is in another tune, started on %s",
                 roll_name(tuner->runtime->roll, tuner->recruit->coach));
    } else if (!(tuner->recruit = malloc(sizeof(*tuner->recruit)))) {
        snprintf(result.error, sizeof(result.error), "%s", strerror(ENOMEM));
    } else {
        log_info("taking part in a tune, started on %s", roll_name(tuner->runtime->roll, coach));
        *tuner->recruit = wanted;
        peers_watch(tuner->runtime->peers, coach);
    }
    report(tuner, wanted, &result);
}

static void on_done(struct tuner *tuner, const struct result *result)
{
    report(tuner, *tuner->recruit, result);
}

/* A node that has lost its coach has been lost by it too, so nobody awaits a report of a stray drill. */
void recruit_take_drill(struct tuner *tuner, Pb__Notice **notice)
{
    if (!tuner->recruit || tuner->recruit->tune != (*notice)->drill->tune)
        return;

    const int r = drill_is_valid((*notice)->drill) ? drill_start(tuner, notice, on_done) : -EINVAL;
    if (r < 0) {
        struct result result = {0};
        snprintf(result.error, sizeof(result.error), "cannot start a drill: %s", strerror(-r));
        on_done(tuner, &result);
    }
}

void recruit_dismiss(struct tuner *tuner, uint64_t tune)
{
    if (!tuner->recruit || tuner->recruit->tune != tune)
        return;
    drills_cancel(tuner);
    peers_unwatch(tuner->runtime->peers, tuner->recruit->coach);
    free(TAKE(tuner->recruit));
}

void recruit_lose_node(struct tuner *tuner, uint32_t node)
{
    if (tuner->recruit && tuner->recruit->coach == node)
        recruit_dismiss(tuner, tuner->recruit->tune);
}

void recruit_stop(struct tuner *tuner)
{
    drills_free(tuner);
    free(TAKE(tuner->recruit));
}
