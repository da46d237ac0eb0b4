/* Non-temporal copies. */
#include "proto/reduce/copy.h"

#include <string.h>

#include "proto/base/base.h"

#ifdef __x86_64__
#include <emmintrin.h>

/* On Skylake-family servers, one core's non-temporal stores are slower than ordinary ones. */
bool copy_nontemporal_is_faster(void)
{
    return !__builtin_cpu_is("skylake-avx512") && !__builtin_cpu_is("cascadelake") &&
           !__builtin_cpu_is("cooperlake");
}

void copy_nontemporal(void *to, const void *from, size_t bytes)
{
    const size_t line = 64;
    const size_t head = MIN(bytes, -(uintptr_t)to % line);
    const size_t end = bytes - (bytes - head) % line;
    char *out = to;
    const char *in = from;

    memcpy(out, in, head);
    for (size_t first = head; first < end; first += line) {
        prefetch_ahead(in + first, line);
#pragma GCC unroll 4
        for (size_t at = first; at < first + line; at += sizeof(__m128i))
            _mm_stream_si128((void *)(out + at), _mm_loadu_si128((const void *)(in + at)));
    }
    memcpy(out + end, in + end, bytes - end);
}

void copy_nontemporal_fence(void)
{
    _mm_sfence();
}
#else
/* Arm cores detect streaming writes in hardware. */
bool copy_nontemporal_is_faster(void)
{
    return false;
}

void copy_nontemporal(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

void copy_nontemporal_fence(void)
{
}
#endif
