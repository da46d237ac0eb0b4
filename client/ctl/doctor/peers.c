/* Checks each peer's reachability, release and round trip. */
#include <inttypes.h>
#include <string.h>

#include "client/ctl/doctor/checks.h"

/* Far more than any network within a site takes. */
#define SLOW_ROUND_TRIP (20 * MILLISECOND)
/* Healthy peers beyond this many are summarized in one line. */
#define LISTED_MAX 16

/* Advice, chosen by a substring of the daemon's error message. The last entry matches anything. */
static const struct remedy {
    const char *symptom, *advice;
} remedies[] = {
    {"nothing listens",
     "start colld there; if it runs, a firewall rejects this node, as colld's does until it lists this node: "
     "run \"systemctl reload colld\" there, and \"sudo collctl doctor\" on both"},
    {"does not list this node", "add this node to the list there, and run \"systemctl reload colld\" there"},
    {"cluster key", "copy one node's key_file to the other, and restart the daemon there"},
    {"UCX", "install one release of UCX on both nodes, and restart the daemons"},
    {"protocol", "install one release of colld on both nodes, and restart the daemons"},
    {"goes by a name", "give both nodes the same list of nodes, and run \"systemctl reload colld\" on each"},
    {"another daemon",
     "make the node's name lead to its own address and port, in /etc/hosts or in colld.conf"},
    {"call back", "open port and data_ports in both directions, in every firewall between the nodes"},
    {"this node is out of", "mend this node's limits first"},
    {"", "see that the host is up and its port open to this one, and run \"collctl doctor\" there; "
         "if this node is new, add it to the list there and reload; "
         "if it still runs colld 0.1.0, upgrade it"},
};

static const char *advice_for(const char *error)
{
    const struct remedy *remedy = remedies;
    while (!strstr(error, remedy->symptom))
        remedy++;
    return remedy->advice;
}

static double in_milliseconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / MILLISECOND;
}

/* Returns true if the peer is healthy. */
static bool check_answer(struct results *results, const Pb__DaemonInfo *own, const Pb__NodeView *view)
{
    const bool differs =
        strcmp(view->version, own->version) != 0 || strcmp(view->ucx_version, own->ucx_version) != 0;
    const bool slow = view->round_trip_ns > SLOW_ROUND_TRIP;

    if (view->disagrees)
        results_problem(results, advice_for("goes by a name"),
                        "%s has another list of nodes, so joins may not find one another", view->node);
    if (differs)
        results_warning(results,
                        "finish the upgrade: install the same packages on both, and restart the older daemon",
                        "%s runs colld %s with UCX %s, and this node %s with %s", view->node, view->version,
                        view->ucx_version, own->version, own->ucx_version);
    if (slow)
        results_warning(
            results,
            "compare with \"ping\": if that is quick, one of the nodes has no core to spare for its daemon",
            "%s takes %.1f ms to answer", view->node, in_milliseconds(view->round_trip_ns));
    return !view->disagrees && !differs && !slow;
}

void check_peers(struct results *results, const struct nodes *nodes)
{
    size_t healthy = 0;
    uint64_t slowest = 0;

    results->check = "peers";
    for (size_t i = 1; i < nodes->count; i++) {
        const Pb__PeerInfo *peer = &nodes->infos[i];
        const Pb__NodeView *view = (const Pb__NodeView *)nodes->rows[i].parent;
        if (!view)
            results_problem(results, advice_for(peer->error), "%s cannot be reached at %s: %s", peer->node,
                            peer->address, peer->error);
        else if (!check_answer(results, nodes->status, view))
            continue;
        else if (++healthy <= LISTED_MAX)
            results_ok(results, "%s answers in %.2f ms, with the same releases", view->node,
                       in_milliseconds(view->round_trip_ns));
        else
            slowest = MAX(slowest, view->round_trip_ns);
    }
    if (healthy > LISTED_MAX)
        results_ok(results, "so do %zu more, within %.2f ms", healthy - LISTED_MAX, in_milliseconds(slowest));
}

void check_unlisted_callers(struct results *results, const Pb__Health *health)
{
    results->check = "peers";
    for (size_t i = 0; i < health->n_unlisted_callers; i++)
        results_problem(results,
                        "make sure that the list here has it, and run \"systemctl reload colld\"; "
                        "if it does not belong to the cluster, stop its daemon and change the key",
                        "%s holds the cluster key and called %" PRIu64
                        " s ago, but this daemon does not list it",
                        health->unlisted_callers[i]->node, health->unlisted_callers[i]->seconds_ago);
}
