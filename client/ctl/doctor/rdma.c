/* Checks this node's RDMA ports, and what its data links really use. */
#include <inttypes.h>
#include <string.h>

#include "client/ctl/doctor/checks.h"

#define RAISE_LIMIT \
    "set LimitMEMLOCK=infinity with \"systemctl edit colld\", or \"ulimit -l unlimited\" where it is started, and restart it"
#define MEND_PORT \
    "look at the port with \"rdma link\" or \"ibstat\", and mend its cable, switch port or subnet manager"

static const char *advice_for(const Pb__RdmaPortInfo *port)
{
    if (strstr(port->error, "locked memory"))
        return RAISE_LIMIT;
    if (strstr(port->error, "its state was"))
        return port->active ? "it is active now, so restart the daemon"
                            : MEND_PORT "; then restart the daemon";
    return "mend that and restart the daemon, or set rdma = no in colld.conf to stay on TCP";
}

/* Returns true if the daemon has opened any. */
static bool check_ports(struct results *results, const Pb__Health *health)
{
    bool has_opened = false;

    for (size_t i = 0; i < health->n_rdma_ports; i++) {
        const Pb__RdmaPortInfo *port = health->rdma_ports[i];
        has_opened |= !*port->error;
        if (*port->error)
            results_problem(results, advice_for(port), "%s is not used: %s", port->name, port->error);
        else if (!port->active)
            results_problem(results, MEND_PORT, "%s is down", port->name);
        else
            results_ok(results, "%s is open and active", port->name);
    }
    return has_opened;
}

static void explain_none(struct results *results, const Pb__Health *health)
{
    char advice[256];
    snprintf(
        advice, sizeof(advice),
        "%s is active; if it leads to the other nodes, set devices = %s in colld.conf, or else rdma = no, and restart the daemon",
        health->unselected_port, health->unselected_port);
    results_note(results, *health->unselected_port ? LEVEL_WARNING : LEVEL_OK,
                 *health->unselected_port ? advice : NULL, "data goes over TCP: %s", health->no_rdma);
}

static void check_links(struct results *results, const Pb__PeerList *list)
{
    const char *first_on_tcp = NULL;
    size_t on_rdma = 0, on_tcp = 0;

    for (size_t i = 0; i < list->n_peers; i++) {
        const Pb__PeerInfo *peer = list->peers[i];
        if (strcmp(peer->data, "rdma") == 0)
            on_rdma++;
        else if (*peer->data && on_tcp++ == 0)
            first_on_tcp = peer->node;
    }
    if (on_rdma)
        results_ok(results, "data to %zu of the %zu other nodes goes over RDMA", on_rdma, list->n_peers);
    if (on_tcp)
        results_warning(results,
                        "run \"collctl doctor\" there; \"collctl peers\" shows what each node's links use",
                        "data to %zu of the %zu other nodes goes over TCP, such as to %s", on_tcp,
                        list->n_peers, first_on_tcp);
    if (!on_rdma && !on_tcp)
        results_unchecked(results, "run a job across the nodes, such as colld-bench, and then this again",
                          "no data link is open, so it is not known whether RDMA reaches the other nodes");
}

void check_rdma(struct results *results, const Pb__Health *health, const Pb__PeerList *peers)
{
    results->check = "rdma";
    if (*health->no_rdma)
        explain_none(results, health);
    if (check_ports(results, health))
        check_links(results, peers);
    if (health->refused_registrations)
        results_warning(results, RAISE_LIMIT,
                        "data has been copied %" PRIu64 " times, since its memory could not be registered",
                        health->refused_registrations);
}
