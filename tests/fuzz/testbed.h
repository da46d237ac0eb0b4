/* Real daemons inside the fuzzer's process, made afresh for each input. */
#pragma once

#include "daemon/daemon.h"

/* Starts one node without a cluster, or all NODES. The input chooses the settings. */
void testbed_open(uint32_t nodes);
/* Closes every client and stops the daemons. Reports a finding if a daemon keeps a client's resources, or
 * cannot run a new job. */
void testbed_close(void);

uint32_t testbed_nodes(void);
struct daemon *testbed_daemon(uint32_t node);
/* Returns a socket that the daemon sees as a new connection from this user. */
int testbed_connect(uint32_t node, uid_t user);
void testbed_restart(uint32_t node);

/* An operation: lets some time go by. */
void testbed_wait(void);
