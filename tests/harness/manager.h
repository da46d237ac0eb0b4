/* A minimal service manager, for tests of restarts. It has socket activation, the descriptor store and
 * watchdog notifications. Unlike systemd it needs no privileges, and a test can inspect it. */
#pragma once

#include <stdatomic.h>

#include "proto/base/base.h"

/* In memory that is shared with the test. */
struct manager {
    _Atomic pid_t daemon;
    _Atomic int starts; /* daemons that have sent READY=1 */
    _Atomic int stored; /* descriptors in the store */
    _Atomic int watchdog; /* watchdog notifications received */
    _Atomic bool expects_crashes; /* no signal counts as a failure */
    _Atomic int failures; /* daemon exits other than by status 0 or SIGKILL */
    _Atomic bool holds_back; /* the test keeps the next daemon from starting */
    _Atomic uint32_t saved_version; /* if not 0, written into the daemon's saved state before each start */
};

/* Returns only in a process that is to become a daemon, with its descriptors and environment set. Each daemon
 * that ends is followed by another, until this process gets SIGTERM. */
void manager_run(struct manager *manager, const char *socket_path);
