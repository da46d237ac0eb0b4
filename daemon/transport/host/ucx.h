/* Process-wide UCX settings that a long-running daemon needs. */
#pragma once

#include "daemon/config/identity.h"

/* UCX hooks mmap and installs signal handlers before main, unless environment variables disable that. If
 * any of them is unset, this sets it and executes the program again. Returns 0 if there was no need, or
 * -errno. */
int ucx_reexec_with_environment(char **argv);

/* Sets UCX's environment variables and redirects its log. Call it before creating a worker. Variables that
 * the administrator has set are kept, except UCX_TCP_CONN_NB. */
void ucx_configure(const struct config *config, const struct identity *identity, bool rdma);

/* Exits without running UCX's destructors. They are unsafe while UCX's thread runs, and retired workers
 * keep it running. */
__attribute__((noreturn)) void ucx_exit(int status);

/* Returns the loaded UCX's version, as a static string. */
const char *ucx_version(void);

/* Returns the loaded UCX's major version in the upper 16 bits, and its minor version in the lower. */
uint32_t ucx_release(void);
