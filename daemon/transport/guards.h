/* Stand-ins for functions of UCX's, which keep it from ruining a healthy daemon when a peer goes or
 * descriptors run out. UCX's transports reach them through the dynamic linker, which finds the program's own
 * first. */
#pragma once

/* Before the first worker. Returns 0 or -errno. */
int guards_start(void);
