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

/* Some of the other nodes. */
struct tally {
    size_t count;
    const char *first;
};

static void check_links(struct results *results, const Pb__PeerList *list)
{
    struct tally on_rdma = {0}, lacking = {0}, silent = {0};

    for (size_t i = 0; i < list->n_peers; i++) {
        const Pb__PeerInfo *peer = list->peers[i];
        struct tally *tally = strcmp(peer->data, "rdma") == 0 ? &on_rdma
                              : peer->lacks_rdma              ? &lacking
                                                              : &silent;
        if (*peer->data && tally->count++ == 0)
            tally->first = peer->node;
    }
    if (on_rdma.count)
        results_ok(results, "data to %zu of the %zu other nodes went over RDMA when last sent", on_rdma.count,
                   list->n_peers);
    if (lacking.count)
        results_warning(
            results, "unless that is meant, run \"collctl doctor\" there",
            "data to %zu of the %zu other nodes goes over TCP, since they have no RDMA rail, such as %s",
            lacking.count, list->n_peers, lacking.first);
    if (silent.count)
        results_problem(
            results,
            "check the RDMA ports' cables and subnet; on RoCE, check that UDP port 4791 is open, and that both nodes have the same VLAN and MTU",
            "data to %zu of the %zu other nodes goes over TCP, since RDMA has not answered, such as from %s",
            silent.count, list->n_peers, silent.first);
    if (!on_rdma.count && !lacking.count && !silent.count)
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
        results_warning(results, "if the journal names the limit on locked memory, " RAISE_LIMIT,
                        "data has been copied %" PRIu64 " times, since its memory could not be registered",
                        health->refused_registrations);
}
