/* As much of a service manager as a restart needs: socket activation, the descriptor store and the watchdog's
 * notifications. Unlike systemd it needs no privileges, and a test can look inside. */
#pragma once

#include <stdatomic.h>

#include "proto/base/base.h"

/* In memory that is shared with the test. */
struct manager {
    _Atomic pid_t daemon;
    _Atomic int starts; /* that have got as far as READY=1 */
    _Atomic int stored; /* descriptors */
    _Atomic int watchdog; /* notifications */
    _Atomic int failures; /* ends of the daemon other than by exit 0 or SIGKILL */
    _Atomic bool holds_back; /* the test keeps the next daemon from starting */
    _Atomic uint32_t saved_version; /* if not 0, written into the daemon's record before each start */
};

/* Returns only in a process that is to become a daemon, with its descriptors and environment set. Each daemon
 * that ends is followed by another, until this process gets SIGTERM. */
void manager_run(struct manager *manager, const char *socket_path);
