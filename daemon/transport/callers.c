/* Who is let as far as a hello.
 *
 * Two versions of UCX misread each other's request to connect, so a caller whose badge shows another is
 * turned down unread. That tells it nothing, so its node is called back, and sees this one's badge in turn.
 *
 * A badge proves nothing. It only causes a dial, and gives the reason if that is turned down too. */
#include <string.h>

#include "daemon/transport/links_state.h"
#include "daemon/transport/ucx.h"
#include "proto/base/clock.h"

/* Two nodes that call each other back stop when one finds that it has just done so. */
#define CALL_BACK_INTERVAL (2 * SECOND)
/* Longer, so that the calls back renew a reason for as long as it is true. */
#define REASON_LIFE (10 * SECOND)

static uint32_t find_wearer(const struct roll *roll, uint64_t badge)
{
    for (uint32_t node = 0; node < roll_count(roll); node++)
        if (node != roll->self.node && ucx_badge_is_of(badge, roll_name(roll, node)))
            return node;
    return ROLL_UNKNOWN;
}

static void call_back(struct links *links, uint32_t node, const struct address *from)
{
    CLEANUP(link_put) struct link *link = link_get(links, (struct link_key){.node = node});
    if (!link)
        return;
    if (!link->address.port) {
        link->address = *from;
        link->address.port = roll_node(links->roll, node)->port;
    }
    link_connect(link);
}

static void refuse_stranger(struct links *links, const struct incident *caller, const char *why)
{
    const uint32_t node = find_wearer(links->roll, caller->foreign_badge);
    links_log_refusal(links, node == ROLL_UNKNOWN ? "" : roll_name(links->roll, node), why);
    if (node == ROLL_UNKNOWN || !links->strangers)
        return;

    struct stranger *stranger = &links->strangers[node];
    const int64_t now = clock_now();
    stranger->why = why;
    stranger->true_until = now + REASON_LIFE;
    if (now >= stranger->next_call_back) {
        stranger->next_call_back = now + CALL_BACK_INTERVAL;
        call_back(links, node, &caller->from);
    }
}

void callers_take(struct links *links, const struct incident *caller)
{
    const char *failure;
    endpoint_handle handle = worker_accept(links->worker, caller, &failure);
    if (!handle && caller->foreign_badge)
        refuse_stranger(links, caller, failure);
    else if (!handle && strcmp(failure, CONNECTION_CUT) != 0)
        links_log_refusal(links, "", failure);
    else if (handle && !endpoint_new(links, handle, NULL))
        links_log_refusal(links, "", OUT_OF_MEMORY);
}

const char *callers_explain(const struct endpoint *endpoint, const struct incident *failure)
{
    const struct stranger *strangers = endpoint->links->strangers;
    if (!failure->rejected || !strangers || !endpoint->link)
        return failure->failure;

    const struct stranger *stranger = &strangers[endpoint->link->key.node];
    return clock_now() < stranger->true_until ? stranger->why : failure->failure;
}
