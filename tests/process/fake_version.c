/* Preloaded into a daemon, to pass it off as another version. $FAKE_VERSION is "protocol" for one whose
 * greeting says version 99, or "library" for a UCX that says that it is 1.99. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <string.h>

#include "daemon/transport/ports/handshake.h"

void ucp_get_version(unsigned *major, unsigned *minor, unsigned *patch);

static bool lies_about(const char *what)
{
    const char *lie = getenv("FAKE_VERSION");
    return lie && strcmp(lie, what) == 0;
}

void ucp_get_version(unsigned *major, unsigned *minor, unsigned *patch)
{
    ((__typeof__(ucp_get_version) *)dlsym(RTLD_NEXT, "ucp_get_version"))(major, minor, patch);
    if (lies_about("library"))
        *minor = 99;
}

/* A greeting's nonce is its last field to be filled in, and no other random value has the same size. */
void randombytes_buf(void *buffer, size_t size)
{
    ((__typeof__(randombytes_buf) *)dlsym(RTLD_NEXT, "randombytes_buf"))(buffer, size);
    if (lies_about("protocol") && size == sizeof(((struct greeting *)buffer)->nonce))
        CONTAINER_OF(buffer, struct greeting, nonce)->protocol = htonl(99);
}
