/* What all parts of the main thread use: the event loop, the cluster, the data threads and users' accounts.
 */
#pragma once

#include <event2/event.h>

#include "daemon/resource/account.h"
#include "daemon/runtime/crew.h"
#include "daemon/util/store.h"

struct runtime {
    struct roll *roll;
    struct event_base *base;
    struct devices devices;
    struct peers *peers;
    struct crew crew;
    struct accounts accounts;
    struct store *store; /* NULL without a service manager */
};
