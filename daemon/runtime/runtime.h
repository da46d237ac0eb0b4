/* The state that all parts of the main thread share: event loop, cluster, data threads and users'
 * accounts. */
#pragma once

#include <event2/event.h>

#include "daemon/resource/account.h"
#include "daemon/runtime/engine_pool.h"
#include "daemon/util/fd_store.h"

struct runtime {
    struct node_table *node_table;
    struct event_base *base;
    struct devices devices;
    struct rdma_ports rdma_ports;
    struct peers *peers;
    struct engine_pool engine_pool;
    struct accounts accounts;
    struct store *store; /* NULL without a service manager */
};

/* Returns the name of a rail's interface or port. That is "" if this node has no such rail. */
static inline const char *runtime_rail_name(const struct runtime *runtime, uint32_t rail)
{
    return rail_is_rdma(rail) ? runtime->rdma_ports.each[rail - DEVICES_MAX].name
                              : runtime->devices.each[rail].name;
}
