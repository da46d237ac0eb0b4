/* One group's links to one worker of a peer. */
#include "daemon/transport/links/route.h"

#include <errno.h>

#include "daemon/transport/links/rails_state.h"
#include "daemon/util/log.h"

/* A rail that has failed under the route this often, and not long ago, is flapping. */
#define FLAPPING_FAILURES 3
#define FLAPPING_SECONDS 30
/* As a first probe, this is never acknowledged. */
#define AVOIDED UINT64_MAX

static uint32_t seconds_now(void)
{
    return (uint32_t)(clock_now() / SECOND);
}

static bool is_flapping(const struct route *route, uint32_t index)
{
    const struct rail_failures *failures = &route->failures[route->links[index]->rail];
    return failures->count >= FLAPPING_FAILURES && seconds_now() - failures->last < FLAPPING_SECONDS;
}

static bool should_avoid(const struct route *route, uint32_t index)
{
    for (uint32_t other = 0; is_flapping(route, index) && other < route->count; other++)
        if (route->links[other]->up && !is_flapping(route, other))
            return true;
    return false;
}

/* Returns NULL if the peer has no such rail. */
static const Pb__Address *peer_address(const Pb__Worker *worker, uint32_t rail)
{
    if (!rail_is_rdma(rail))
        return rail < worker->n_rails ? worker->rails[rail] : NULL;
    const uint32_t place = rail - DEVICES_MAX;
    return place < worker->n_rdma_rails && worker->rdma_rails[place]->port ? worker->rdma_rails[place] : NULL;
}

static void note_lack_of_rdma(const struct rails *rails, struct link *link)
{
    if (link->peer_lacks_rdma)
        return;
    link->peer_lacks_rdma = true;
    rails_report(rails, link, false);
    log_info("data to node %s goes over TCP, since it has no RDMA rail to match this node's",
             node_table_name(rails->node_table, link->key.node));
}

int route_open(struct route *route, struct rails *rails, uint32_t node, uint64_t incarnation,
               const Pb__Worker *worker)
{
    uint32_t rdma_count = 0;

    for (const struct rail *rail = rails->each; rail < rails->each + rails->count; rail++) {
        const Pb__Address *address = peer_address(worker, rail->number);
        if (!address)
            continue;
        struct link *link = link_get(rail->links, (struct link_key){node, worker->index, incarnation});
        if (!link) {
            route_close(route);
            return -ENOMEM;
        }
        link->address = address_from_message(address);
        route->links[route->count] = link;
        route->first_probes[route->count++] = probe_send(link);
        probe_add_route(rails, link);
        rdma_count += rail_is_rdma(rail->number);
    }
    route->is_striped = rdma_count > 1 || route->count - rdma_count > 1;
    for (uint32_t index = 0; index < route->count; index++)
        if (should_avoid(route, index))
            route->first_probes[index] = AVOIDED;
    if (rails->message.n_rdma_rails && !rdma_count && route->count)
        note_lack_of_rdma(rails, route->links[0]);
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

    for (uint32_t index = 0; index < route->count; index++) {
        if (route->first_probes[index] == AVOIDED && !should_avoid(route, index))
            route->first_probes[index] = probe_send(route->links[index]);
        route->links[index]->probe.liveness.wanted = true;
        is_reached |= route_may_use(route, index);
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
    for (uint32_t index = 0; index < route->count; index++) {
        if (route->links[index] != failing || !route_may_use(route, index))
            continue;
        struct rail_failures *failures = &route->failures[failing->rail];
        const uint32_t now = seconds_now();
        *failures = (struct rail_failures){
            now - failures->last < 2 * FLAPPING_SECONDS ? failures->count + 1 : 1, now};
        return true;
    }
    return false;
}
