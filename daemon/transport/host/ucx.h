/* Process-wide UCX settings that a long-running daemon needs. */
#pragma once

#include "daemon/config/identity.h"

/* UCX hooks mmap and installs signal handlers before main, unless environment variables disable that. If
 * any of them is unset, this sets it and executes the program again. Returns 0 if there was no need, or
 * -errno. */
int ucx_reexec_with_environment(char **argv);

/* Sets UCX's environment variables and redirects its log. Call it before creating a worker. Without `rdma`,
 * UCX can open no RDMA device. Variables that the administrator has set are kept, except those that security
 * depends on. */
void ucx_configure(const struct config *config, const struct identity *identity, bool rdma);

/* On some AMD processors UCX registers all memory twice, once with relaxed ordering, and the kernel counts
 * both against the limit on locked memory. This turns that off. Call it before creating a worker. */
void ucx_register_once(void);

#define UCX_ERROR_BYTES 200

/* Keeps this thread's UCX errors out of the journal, and writes the first to `text`, which must be empty.
 * NULL ends that. */
void ucx_catch_error(char text[UCX_ERROR_BYTES]);

/* Exits without running UCX's destructors. They are unsafe while UCX's thread runs, and retired workers
 * keep it running. */
__attribute__((noreturn)) void ucx_exit(int status);

/* Returns the loaded UCX's version, as a static string. */
const char *ucx_version(void);

#define UCX_RELEASE(major, minor) ((uint32_t)(major) << 16 | (minor))

/* Returns the loaded UCX's version, as UCX_RELEASE packs it. */
uint32_t ucx_release(void);
