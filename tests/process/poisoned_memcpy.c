/* Preloaded into a daemon, to make one call crash it every time. */
#include "poisoned_memcpy.h"

#include <signal.h>
#include <stddef.h>

void *memcpy(void *to, const void *from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);
int memcmp(const void *a, const void *b, size_t bytes);

void *memcpy(void *to, const void *from, size_t bytes)
{
    if (bytes >= 4096 && memcmp(from, POISON, sizeof(POISON)) == 0)
        raise(SIGSEGV);
    return memmove(to, from, bytes);
}
