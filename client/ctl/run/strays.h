/* Ends the processes that ranks leave behind, such as the program under a killed wrapper script. */
#pragma once

#include "proto/base/base.h"

struct strays {
    /* Children from before the run, which are spared: a shell makes one for `collctl run > >(tee log)`. */
    pid_t inherited[16];
    size_t inherited_count;
};

/* Makes collctl the parent of every orphan among its descendants. */
void strays_adopt(struct strays *strays);

/* Kills those, and their descendants. Call it once the ranks and daemons have ended. */
void strays_kill(const struct strays *strays);
