/* The latest report of each data link. */
#include "daemon/status/link_stats.h"

#include <string.h>
#include <utlist.h>

struct reported_link {
    struct reported_link *prev, *next;
    struct link_report report;
    Pb__LinkInfo info;
    char address[sizeof(struct address) + 8];
};

static bool share_a_route(const struct link_report *a, const struct link_report *b)
{
    return memcmp(&a->key, &b->key, sizeof(a->key)) == 0 && a->worker == b->worker;
}

static int compare(const struct reported_link *left, const struct reported_link *right)
{
    const struct link_report *a = &left->report, *b = &right->report;
    const int by_daemon = ORDER(a->key.node, b->key.node) ?: ORDER(a->key.incarnation, b->key.incarnation);
    return by_daemon ?: ORDER(a->worker, b->worker) ?: ORDER(a->key.worker, b->key.worker) ?: ORDER(a->rail, b->rail);
}

void link_stats_update(struct link_stats *stats, const struct link_report *report)
{
    struct reported_link wanted = {.report = *report}, *link;
    DL_SEARCH(stats->links, link, &wanted, compare);

    if (link && report->up) {
        link->report.bandwidth = report->bandwidth;
        link->report.sent = report->sent;
        link->report.peer_lacks_rdma = report->peer_lacks_rdma;
    } else if (link) {
        DL_DELETE(stats->links, link);
        stats->count--;
        free(link);
    } else if (report->up && (link = malloc(sizeof(*link)))) {
        *link = wanted;
        DL_INSERT_INORDER(stats->links, link, compare);
        stats->count++;
    }
}

bool link_stats_has_other_rail(const struct link_stats *stats, const struct link_report *report)
{
    const struct reported_link *link = stats->links;
    while (link && (!share_a_route(&link->report, report) || link->report.rail == report->rail))
        link = link->next;
    return link != NULL;
}

void link_stats_clear(struct link_stats *stats)
{
    struct reported_link *link, *next;
    DL_FOREACH_SAFE(stats->links, link, next)
        free(link);
}

/* In these two, `first` is the first link to the same node. */
static bool stands_by(const struct reported_link *first, const struct link_report *own)
{
    for (const struct reported_link *link = first; link && link->report.key.node == own->key.node;
         link = link->next)
        if (share_a_route(&link->report, own) && rail_is_rdma(link->report.rail) && !rail_is_rdma(own->rail))
            return true;
    return false;
}

/* Returns a link's percentage of the bandwidth of its route's links of the same kind. If none has been
 * measured, all get equal shares. */
static uint32_t weight_of(const struct reported_link *first, const struct link_report *own)
{
    uint64_t total = 0, rails = 0;
    for (const struct reported_link *link = first; link && link->report.key.node == own->key.node;
         link = link->next) {
        if (share_a_route(&link->report, own) && rail_is_rdma(link->report.rail) == rail_is_rdma(own->rail)) {
            total += link->report.bandwidth;
            rails++;
        }
    }
    return (uint32_t)(total ? (100 * own->bandwidth + total / 2) / total : 100 / MAX(rails, 1));
}

void link_stats_describe(struct link_stats *stats, const struct runtime *runtime, uint32_t node,
                         Pb__PeerInfo *peer)
{
    struct reported_link *first;
    bool uses_tcp = false, uses_rdma = false;
    DL_SEARCH_SCALAR(stats->links, first, report.key.node, node);

    for (struct reported_link *link = first; link && link->report.key.node == node; link = link->next) {
        const struct link_report *report = &link->report;
        const bool is_standby = stands_by(first, report);
        address_print(report->address.host, report->address.port, link->address, sizeof(link->address));

        Pb__LinkInfo *info = peer->links[peer->n_links++] = &link->info;
        *info = (Pb__LinkInfo)PB__LINK_INFO__INIT;
        info->worker = report->worker;
        info->peer_worker = report->key.worker;
        info->device = (char *)runtime_rail_name(runtime, report->rail);
        info->address = link->address;
        info->transports = link->report.transports;
        info->role = is_standby ? "standby" : "active";
        info->bandwidth = report->bandwidth;
        info->weight = is_standby ? 0 : weight_of(first, report);
        info->sent_bytes = report->sent;
        peer->lacks_rdma |= report->peer_lacks_rdma;
        uses_rdma |= rail_is_rdma(report->rail);
        uses_tcp |= !rail_is_rdma(report->rail) && !is_standby;
    }
    peer->data = uses_rdma ? uses_tcp ? "mixed" : "rdma" : uses_tcp ? "tcp" : "";
}
