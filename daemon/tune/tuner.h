/* This node's part in "collctl tune". */
#pragma once

#include "daemon/clients/client.h"

struct tuner {
    struct runtime *runtime;
    struct clients *clients;
    struct coach *coach; /* of the tune that a client of this node has asked for, or NULL */
    struct recruit *recruit; /* this node's part in a tune, whoever asked, or NULL */
    struct drill *drills; /* a list of those whose threads have not been joined */
};
