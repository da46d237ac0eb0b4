/* Process-wide settings that make UCX fit to live in a daemon. */
#pragma once

#include "daemon/config/identity.h"

/* UCX patches mmap and takes signals as it is loaded, before main, unless its environment forbids that.
 * If it does not yet, this starts the program again with one that does. Returns only if it need not, or
 * cannot. */
int ucx_reexec_with_environment(char **argv);

/* Before the first worker. What the administrator has set in the environment wins. */
void ucx_configure(const struct config *config, const struct identity *identity, bool rdma);

/* Ends the process without running UCX's destructors under its thread, which retired workers keep alive. */
__attribute__((noreturn)) void ucx_exit(int status);

const char *ucx_version(void);
/* The major version in the upper 16 bits, and the minor in the lower. */
uint32_t ucx_release(void);
