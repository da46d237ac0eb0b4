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
    struct peers *peers;
    struct engine_pool engine_pool;
    struct accounts accounts;
    struct store *store; /* NULL without a service manager */
};
