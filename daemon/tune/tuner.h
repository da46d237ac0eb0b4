/* This node's part in "collctl tune". */
#pragma once

#include "daemon/clients/client.h"

struct tuner {
    struct runtime *runtime;
    struct clients *clients;
    struct tune_leader *tune_leader; /* of the tune that a client of this node has asked for, or NULL */
    struct tune_agent *tune_agent; /* this node's part in a tune, whoever asked, or NULL */
    struct trial *trials; /* a list of those whose threads have not been joined */
};
