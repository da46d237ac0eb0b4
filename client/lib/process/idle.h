/* The callback that keeps a caller's other work moving while it waits. */
#pragma once

#include <stdint.h>

/* Runs the callback, if there is one, and returns how long a wait may sleep before it looks around again.
 * That is 0 if the callback has asked to stay awake. */
int64_t idle_run(void);
