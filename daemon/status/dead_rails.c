/* The rails that do not reach some node. */
#include "daemon/status/dead_rails.h"

#include <utlist.h>

#include "daemon/util/log.h"
#include "proto/base/clock.h"

/* A node's new daemon may not have the rail at all. If it does, the next job tries it. */
static void forget_rdma_of_old_daemon(struct dead_rail **rails, const struct link_key *key)
{
    struct dead_rail *dead, *next;
    LL_FOREACH_SAFE(*rails, dead, next) {
        if (dead->node == key->node && dead->incarnation != key->incarnation && rail_is_rdma(dead->rail)) {
            LL_DELETE(*rails, dead);
            free(dead);
        }
    }
}

void dead_rails_update(struct dead_rail **rails, const struct runtime *runtime,
                       const struct link_stats *links, const struct link_report *report)
{
    const char *device = runtime_rail_name(runtime, report->rail);
    const char *node = node_table_name(runtime->node_table, report->key.node);
    if (report->up)
        forget_rdma_of_old_daemon(rails, &report->key);

    struct dead_rail *dead = *rails;
    while (dead && (dead->node != report->key.node || dead->rail != report->rail))
        dead = dead->next;

    if (dead && report->up) {
        log_info("rail %s reaches node %s again", device, node);
        LL_DELETE(*rails, dead);
        free(dead);
    } else if (!dead && report->failure && link_stats_has_other_rail(links, report) &&
               (dead = malloc(sizeof(*dead)))) {
        log_warning("rail %s does not reach node %s, so jobs use %s: %s", device, node,
                    rail_is_rdma(report->rail) && rdma_ports_count(&runtime->rdma_ports) == 1
                        ? "TCP"
                        : "the other rails",
                    report->failure);
        *dead = (struct dead_rail){
            NULL, report->key.node, report->rail, report->key.incarnation, report->failure, clock_now()};
        LL_APPEND(*rails, dead);
    }
}

size_t dead_rails_count(const struct dead_rail *rails)
{
    const struct dead_rail *dead;
    size_t count;
    LL_COUNT(rails, dead, count);
    return count;
}

void dead_rails_free(struct dead_rail *rails)
{
    struct dead_rail *dead, *next;
    LL_FOREACH_SAFE(rails, dead, next)
        free(dead);
}
