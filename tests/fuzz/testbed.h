/* Real daemons inside the fuzzer's process, made afresh for each input. */
#pragma once

#include "daemon/daemon.h"

/* Either one node, which has no cluster, or all NODES. The settings are the input's choice. */
void testbed_open(uint32_t nodes);
/* Closes every caller. It is a finding if a daemon then keeps something of theirs, or cannot run a new job.
 */
void testbed_close(void);

uint32_t testbed_nodes(void);
struct daemon *testbed_daemon(uint32_t node);
/* Returns a socket that the daemon takes for a new connection of this user's. */
int testbed_connect(uint32_t node, uid_t user);
void testbed_restart(uint32_t node);

/* An operation: lets some time go by. */
void testbed_wait(void);
