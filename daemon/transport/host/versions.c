/* Compares a peer's versions with this daemon's. */
#include "daemon/transport/host/versions.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#include "daemon/transport/host/ucx.h"

#define MESSAGE_BYTES 96

/* Formats a message into static storage, because callers keep only the pointer. Returns `otherwise` if the
 * table is full. */
PRINTF(2) static const char *intern_message(const char *otherwise, const char *format, ...)
{
    static char kept[32][MESSAGE_BYTES];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    char message[MESSAGE_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < LENGTH(kept) && *kept[i] && strcmp(kept[i], message) != 0)
        i++;
    if (i < LENGTH(kept) && !*kept[i])
        memcpy(kept[i], message, sizeof(message));
    pthread_mutex_unlock(&lock);
    return i < LENGTH(kept) ? kept[i] : otherwise;
}

const char *versions_check(uint32_t protocol, uint32_t ucx)
{
    const uint32_t own = ucx_release();
    if (protocol != PEER_VERSION)
        return intern_message("it speaks another version of colld's peer protocol",
                              "it speaks version %u of colld's peer protocol, and this node version %u",
                              protocol, PEER_VERSION);
    if (ucx != own)
        return intern_message("it runs another version of UCX", "it runs UCX %u.%u, and this node UCX %u.%u",
                              ucx >> 16, ucx & UINT16_MAX, own >> 16, own & UINT16_MAX);
    return NULL;
}
