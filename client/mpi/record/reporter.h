/* A thread that gives the process's record to the daemon, and prints the mismatches that the daemons find.
 * Only it ever waits for the daemon. It never calls MPI, and it ends after the record has. */
#pragma once

#include <stdbool.h>

#include "control.pb-c.h"

/* Starts the thread, which takes `fd`, the record's memfd. Copies `recording`, but not the text that it
 * points to. If the thread cannot start, the process is simply not watched. */
void reporter_start(int fd, const Pb__Recording *recording);

/* Returns true if it has printed a mismatch. */
bool reporter_has_reported(void);

/* Waits until a mismatch has been printed, for as long as the daemons may take to find one. Returns at once
 * if there is no daemon. */
void reporter_await_report(void);
