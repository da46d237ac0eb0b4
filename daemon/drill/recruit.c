/* A node's part in a tune. */
#include "daemon/drill/recruit.h"

#include <errno.h>

#include "daemon/drill/drill.h"
#include "daemon/log.h"

struct recruit {
    uint32_t coach; /* a node */
    uint64_t tune;
};

static void report(const struct daemon *daemon, struct recruit to, const struct result *result)
{
    Pb__Report body = PB__REPORT__INIT;
    body.tune = to.tune;
    body.error = (char *)result->error;
    body.calls = result->calls;
    body.nanoseconds = result->nanoseconds;
    peers_send(daemon->peers, to.coach, NOTICE(REPORT, .report = &body));
}

void recruit_enlist(struct daemon *daemon, uint32_t coach, uint64_t tune)
{
    const struct recruit wanted = {coach, tune};
    struct result result = {0};

    if (daemon->recruit) {
        snprintf(result.error, sizeof(result.error), "it is in another tune, started on %s",
                 roll_name(daemon->roll, daemon->recruit->coach));
    } else if (!(daemon->recruit = malloc(sizeof(*daemon->recruit)))) {
        snprintf(result.error, sizeof(result.error), "%s", strerror(ENOMEM));
    } else {
        log_info("taking part in a tune, started on %s", roll_name(daemon->roll, coach));
        *daemon->recruit = wanted;
        peers_watch(daemon->peers, coach);
    }
    report(daemon, wanted, &result);
}

static void on_done(struct daemon *daemon, const struct result *result)
{
    report(daemon, *daemon->recruit, result);
}

/* A node that has lost its coach has been lost by it too, so nobody awaits a report of a stray drill. */
void recruit_take_drill(struct daemon *daemon, Pb__Notice **notice)
{
    if (!daemon->recruit || daemon->recruit->tune != (*notice)->drill->tune)
        return;

    const int r = drill_is_valid((*notice)->drill) ? drill_start(daemon, notice, on_done) : -EINVAL;
    if (r < 0) {
        struct result result = {0};
        snprintf(result.error, sizeof(result.error), "cannot start a drill: %s", strerror(-r));
        on_done(daemon, &result);
    }
}

void recruit_dismiss(struct daemon *daemon, uint64_t tune)
{
    if (!daemon->recruit || daemon->recruit->tune != tune)
        return;
    drills_cancel(daemon);
    peers_unwatch(daemon->peers, daemon->recruit->coach);
    free(TAKE(daemon->recruit));
}

void recruit_lose_node(struct daemon *daemon, uint32_t node)
{
    if (daemon->recruit && daemon->recruit->coach == node)
        recruit_dismiss(daemon, daemon->recruit->tune);
}

void recruit_stop(struct daemon *daemon)
{
    drills_free(daemon);
    free(TAKE(daemon->recruit));
}
