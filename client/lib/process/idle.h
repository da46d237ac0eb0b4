/* The callback that keeps a caller's other work moving while it waits. */
#pragma once

#include <stdint.h>

/* Runs the idle callback, if there is one. Returns how long the caller may sleep before it calls this
 * again, which is 0 if the callback called colld_stay_awake. */
int64_t idle_run(void);

/* Keeps the callback from running on this thread, which is not the program's. */
void idle_exempt_thread(void);
