/* Preloaded into a daemon. While the file $FAIL_ALLOC exists, malloc fails as the daemon handles a packet
 * from UCX. During that time, calloc also fails for blocks of exactly $FAIL_ALLOC_BYTES. */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static _Thread_local bool malloc_fails __attribute__((tls_model("initial-exec")));
static ucp_am_recv_callback_t take_packet;

static bool flag_file_exists(void)
{
    const char *flag = getenv("FAIL_ALLOC");
    return flag && access(flag, F_OK) == 0;
}

void *malloc(size_t size)
{
    return malloc_fails ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    const char *refused = getenv("FAIL_ALLOC_BYTES");
    if (!refused || nmemb * size != strtoul(refused, NULL, 10) || !flag_file_exists())
        return __libc_calloc(nmemb, size);
    errno = ENOMEM;
    return NULL;
}

static ucs_status_t receive_without_memory(void *context, const void *header, size_t header_bytes,
                                           void *payload, size_t payload_bytes,
                                           const ucp_am_recv_param_t *about)
{
    malloc_fails = flag_file_exists();
    const ucs_status_t status = take_packet(context, header, header_bytes, payload, payload_bytes, about);
    malloc_fails = false;
    return status;
}

ucs_status_t ucp_worker_set_am_recv_handler(ucp_worker_h worker, const ucp_am_handler_param_t *param)
{
    __typeof__(ucp_worker_set_am_recv_handler) *set = dlsym(RTLD_NEXT, "ucp_worker_set_am_recv_handler");
    ucp_am_handler_param_t wrapped = *param;
    take_packet = param->cb;
    wrapped.cb = receive_without_memory;
    return set(worker, &wrapped);
}
