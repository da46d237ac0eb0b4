/* One group's links to one worker of a peer. */
#include "daemon/transport/links/route.h"

#include <errno.h>

#include "daemon/transport/links/rails_state.h"

/* A rail that has failed under the route this often, and not long ago, is flapping. */
#define FLAPPING_FAILURES 3
#define FLAPPING_TIME (30 * SECOND)
/* As a first probe, this is never acknowledged. */
#define AVOIDED UINT64_MAX

static bool is_flapping(const struct route *route, uint32_t rail)
{
    const struct rail_failures *failures = &route->failures[rail];
    return failures->count >= FLAPPING_FAILURES && clock_now() - failures->last < FLAPPING_TIME;
}

static bool should_avoid(const struct route *route, uint32_t rail)
{
    for (uint32_t other = 0; is_flapping(route, rail) && other < route->count; other++)
        if (route->links[other]->up && !is_flapping(route, other))
            return true;
    return false;
}

int route_open(struct route *route, struct rails *rails, uint32_t node, uint64_t incarnation,
               const Pb__Worker *worker)
{
    for (uint32_t rail = route->count; rail < MIN(rails->count, worker->n_rails); rail++) {
        struct link *link =
            link_get(rails->each[rail].links, (struct link_key){node, worker->index, incarnation});
        if (!link)
            return -ENOMEM;
        link->address = address_from_message(worker->rails[rail]);
        route->links[route->count++] = link;
        route->first_probes[rail] = probe_send(link);
        probe_add_route(rails, link);
    }
    for (uint32_t rail = 0; rail < route->count; rail++)
        if (should_avoid(route, rail))
            route->first_probes[rail] = AVOIDED;
    return 0;
}

void route_close(struct route *route)
{
    while (route->count) {
        struct link *link = route->links[--route->count];
        probe_remove_route(link);
        link_put(link);
    }
    route->unreached_beats = 0;
}

bool route_listen(struct route *route, const struct rails *rails)
{
    bool is_reached = !route->count;

    for (uint32_t rail = 0; rail < route->count; rail++) {
        if (route->first_probes[rail] == AVOIDED && !should_avoid(route, rail))
            route->first_probes[rail] = probe_send(route->links[rail]);
        route->links[rail]->probe.liveness.wanted = true;
        is_reached |= route_may_use(route, rail);
    }
    route->unreached_beats = is_reached ? 0 : route->unreached_beats + 1;
    return route->unreached_beats <= rails->timing.per_timeout;
}

const char *route_error(const struct route *route)
{
    return route->links[0]->error ?: SILENT_TOO_LONG;
}

bool route_note_failure(struct route *route, const struct link *failing)
{
    for (uint32_t rail = 0; rail < route->count; rail++) {
        if (route->links[rail] != failing || !route_may_use(route, rail))
            continue;
        struct rail_failures *failures = &route->failures[rail];
        const int64_t now = clock_now();
        *failures =
            (struct rail_failures){now - failures->last < 2 * FLAPPING_TIME ? failures->count + 1 : 1, now};
        return true;
    }
    return false;
}
