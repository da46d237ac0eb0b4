/* What two daemons must have in common to talk, and the words for it when they do not. */
#include "daemon/transport/versions.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>

#include "daemon/transport/ucx.h"

#define SENTENCE_BYTES 96

/* A failure is passed on and kept by its address. Callers who have proved nothing choose the numbers, so
 * room is bounded, and then the answer is `otherwise`. */
PRINTF(2) static const char *keep(const char *otherwise, const char *format, ...)
{
    static char kept[32][SENTENCE_BYTES];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    char sentence[SENTENCE_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof(sentence), format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < LENGTH(kept) && *kept[i] && strcmp(kept[i], sentence) != 0)
        i++;
    if (i < LENGTH(kept) && !*kept[i])
        memcpy(kept[i], sentence, sizeof(sentence));
    pthread_mutex_unlock(&lock);
    return i < LENGTH(kept) ? kept[i] : otherwise;
}

const char *versions_check_protocol(uint32_t protocol)
{
    if (protocol == PEER_VERSION)
        return NULL;
    return keep("it speaks another version of colld's peer protocol",
                "it speaks version %u of colld's peer protocol, and this node version %u", protocol,
                PEER_VERSION);
}

const char *versions_check_ucx(uint32_t release)
{
    const uint32_t own = ucx_release();
    if (release == own)
        return NULL;
    return keep("it runs another version of UCX", "it runs UCX %u.%u, and this node UCX %u.%u", release >> 16,
                release & UINT16_MAX, own >> 16, own & UINT16_MAX);
}
