/* Stand-ins for two functions of UCX's, each of which keeps it from aborting a healthy daemon when a peer
 * goes. UCX's transports reach both through the dynamic linker, which finds the program's own first. */
#pragma once

/* Before the first worker. Returns 0 or -errno. */
int guards_start(void);
