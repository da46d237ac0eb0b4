/* This node's state for "collctl tune". The protocol is described in leader.h. */
#pragma once

#include "daemon/clients/client.h"

struct tuner {
    struct runtime *runtime;
    struct clients *clients;
    struct tune_leader *tune_leader; /* set while a local client runs a tune */
    struct tune_agent *tune_agent; /* set while this node takes part in a tune, whichever node leads it */
    struct trial *trials; /* the trials whose threads have not been joined yet */
};
