/* Writes a recording in Chrome's trace format, which Perfetto reads. */
#pragma once

#include <stdio.h>

#include "client/ctl/trace/recording.h"

/* A process for each node, with a thread for its daemon and one for each of its ranks. */
void timeline_write(const struct recording *recording, const Pb__Finding *group, FILE *file);
