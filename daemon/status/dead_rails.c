/* The rails that do not reach some node. */
#include "daemon/status/dead_rails.h"

#include <utlist.h>

#include "daemon/util/log.h"
#include "proto/base/clock.h"

void dead_rails_update(struct dead_rail **rails, const struct runtime *runtime,
                       const struct link_stats *links, const struct link_report *report)
{
    const char *device = runtime->devices.each[report->rail].name;
    const char *node = node_table_name(runtime->node_table, report->key.node);
    struct dead_rail *dead = *rails;
    while (dead && (dead->node != report->key.node || dead->rail != report->rail))
        dead = dead->next;

    if (dead && report->up) {
        log_info("rail %s reaches node %s again", device, node);
        LL_DELETE(*rails, dead);
        free(dead);
    } else if (!dead && report->failure && link_stats_has_other_rail(links, report) &&
               (dead = malloc(sizeof(*dead)))) {
        log_warning("rail %s does not reach node %s, so jobs use the other rails: %s", device, node,
                    report->failure);
        *dead = (struct dead_rail){NULL, report->key.node, report->rail, report->failure, clock_now()};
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
