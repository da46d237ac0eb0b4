/* Writes a recording in Chrome's trace format, which Perfetto reads. */
#pragma once

#include <stdio.h>

#include "client/ctl/trace/recording.h"

/* Writes a trace process for each node, with a thread for its daemon and one for each of its ranks. The
 * caller checks `file` for write errors. */
void timeline_write(const struct recording *recording, const Pb__Finding *group, FILE *file);
