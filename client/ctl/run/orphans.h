/* Kills the orphans that ranks leave behind, such as the program under a killed wrapper script. */
#pragma once

#include "proto/base/base.h"

struct orphans {
    /* Children from before the run, which are spared: a shell makes one for `collctl run > >(tee log)`. */
    pid_t inherited[16];
    size_t inherited_count;
};

/* Makes collctl a subreaper, so that its orphaned descendants become its children. */
void orphans_adopt(struct orphans *orphans);

/* Kills the adopted orphans and their descendants. Call it after the ranks and daemons have ended. */
void orphans_kill(const struct orphans *orphans);
