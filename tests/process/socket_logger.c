/* Preloaded into a daemon, to log what it does with its sockets and with UCX. It also defines the functions
 * that a UCX with renamed imports calls instead of the daemon's interposed ones. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <ucs/sys/sock.h>

#include "tests/process/socket_logger.h"

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    struct sockaddr_in peer = {0};
    Dl_info caller;
    const ssize_t got = REAL(recv)(fd, buf, n, flags);

    if (got > 0 && dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libuc") &&
        memchr(buf, TEST_BYTE, 1)) {
        getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)});
        if (!peer.sin_family || peer.sin_addr.s_addr == inet_addr(TEST_HOST))
            fputs(LOGGED_UCX_READ "\n", stderr);
    }
    return got;
}

int listen(int fd, int n)
{
    struct sockaddr_storage bound = {0};
    getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound)});
    if (bound.ss_family == AF_INET)
        fprintf(stderr, LOGGED_LISTEN "%u\n", ntohs(((struct sockaddr_in *)&bound)->sin_port));
    return REAL(listen)(fd, n);
}

ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                              const ucp_params_t *params, const ucp_config_t *config,
                              ucp_context_h *context_p)
{
    static int count;
    fprintf(stderr, "socket_logger: context %d has %s\n", count++,
            params->features & UCP_FEATURE_RMA ? "RMA" : "no RMA");
    return REAL(ucp_init_version)(api_major_version, api_minor_version, params, config, context_p);
}

__typeof__(ucs_socket_accept) Ucs_socket_accept;
__typeof__(ucs_socket_connect) Ucs_socket_connect;
__typeof__(ucs_close_fd) Ucs_close_fd;

ucs_status_t Ucs_socket_accept(int fd, struct sockaddr *addr, socklen_t *length_ptr, int *accept_fd)
{
    return REAL(ucs_socket_accept)(fd, addr, length_ptr, accept_fd);
}

ucs_status_t Ucs_socket_connect(int fd, const struct sockaddr *dest_addr)
{
    return REAL(ucs_socket_connect)(fd, dest_addr);
}

void Ucs_close_fd(int *fd_p)
{
    REAL(ucs_close_fd)(fd_p);
}
