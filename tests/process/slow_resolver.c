/* Preloaded into a daemon: a name server that knows "slow.invalid" as loopback, and that stops answering
 * once the file $SLOW_RESOLVER exists. It then writes "stuck" there. */
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names. */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **found)
{
    const char *flag = getenv("SLOW_RESOLVER");
    if (flag && host && strcmp(host, "slow.invalid") == 0) {
        const int fd = open(flag, O_WRONLY | O_CLOEXEC);
        while (fd >= 0 && write(fd, "stuck", 5) == 5)
            pause();
        host = "127.0.0.1";
    }
    return ((__typeof__(getaddrinfo) *)dlsym(RTLD_NEXT, "getaddrinfo"))(host, service, hints, found);
}
