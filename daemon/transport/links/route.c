/* One group's links to one worker of a peer. */
#include "daemon/transport/links/route.h"

#include <errno.h>

#include "daemon/transport/links/rails_state.h"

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
    return 0;
}

void route_close(struct route *route)
{
    while (route->count) {
        struct link *link = route->links[--route->count];
        probe_remove_route(link);
        link_put(link);
    }
    *route = (struct route){0};
}

void route_listen(const struct route *route)
{
    for (uint32_t rail = 0; rail < route->count; rail++)
        route->links[rail]->probe.liveness.wanted = true;
}

bool route_survives(struct route *route, const struct link *failing)
{
    bool affected = false, used = false, has_other_link = false;

    for (uint32_t rail = 0; rail < route->count; rail++) {
        if (route->links[rail] == failing) {
            affected = route->has_failed[rail] = true;
            used = route_may_use(route, rail);
        }
        has_other_link |= !route->has_failed[rail] || route->links[rail]->up;
    }
    return !affected || (has_other_link && !used);
}

bool route_drain(struct route *route)
{
    bool drained = true;

    for (uint32_t rail = 0; rail < route->count && route->count > 1; rail++) {
        if (!route_may_use(route, rail))
            continue;
        if (!route->last_probes[rail])
            route->last_probes[rail] = probe_send(route->links[rail]);
        drained &= route->links[rail]->probe.acked >= route->last_probes[rail];
    }
    return drained;
}
