/* Real daemons inside the fuzzer's process, made afresh for each input. */
#pragma once

#include "daemon/daemon.h"

/* Either one node, which has no cluster, or all NODES. The settings are the input's choice. */
void world_open(uint32_t nodes);
/* Closes every caller. It is a finding if a daemon then keeps something of theirs, or cannot run a new job.
 */
void world_close(void);

uint32_t world_nodes(void);
struct daemon *world_daemon(uint32_t node);
/* Returns a socket that the daemon takes for a new connection of this user's. */
int world_connect(uint32_t node, uid_t user);
void world_restart(uint32_t node);

/* An operation: lets some time go by. */
void world_wait(void);
