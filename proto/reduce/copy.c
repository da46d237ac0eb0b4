/* A copy whose destination will not be read again soon. */
#include "proto/reduce/copy.h"

#include <string.h>

#include "proto/base/base.h"

#ifdef __x86_64__
#include <emmintrin.h>

/* One core of Intel's Skylake servers streams more slowly than it stores. */
bool copy_past_cache_pays(void)
{
    return !__builtin_cpu_is("skylake-avx512") && !__builtin_cpu_is("cascadelake") &&
           !__builtin_cpu_is("cooperlake");
}

void copy_past_cache(void *to, const void *from, size_t bytes)
{
    const size_t line = 64;
    const size_t head = MIN(bytes, -(uintptr_t)to % line);
    const size_t end = bytes - (bytes - head) % line;
    char *out = to;
    const char *in = from;

    memcpy(out, in, head);
#pragma GCC unroll 4
    for (size_t at = head; at < end; at += sizeof(__m128i))
        _mm_stream_si128((void *)(out + at), _mm_loadu_si128((const void *)(in + at)));
    memcpy(out + end, in + end, bytes - end);
}

void copy_past_cache_end(void)
{
    _mm_sfence();
}
#else
/* Arm cores notice runs of whole lines by themselves. */
bool copy_past_cache_pays(void)
{
    return false;
}

void copy_past_cache(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

void copy_past_cache_end(void)
{
}
#endif
