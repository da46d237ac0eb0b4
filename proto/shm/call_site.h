/* Where in its program a process last made a call, kept in shared memory.
 *
 * The daemon cannot read another user's memory map, and the process may be asleep when the question comes. So
 * the process keeps a small table of the files that its calls have come from. There is one writer. */
#pragma once

#include <stdatomic.h>

#include "proto/base/base.h"

#define SITE_FILES 4
#define SITE_PATH_BYTES 256

struct call_site {
    _Atomic uint64_t address; /* 0 if it is not known */
    uint64_t files_added;
    struct site_file {
        uint64_t start, bytes; /* of the segment that has the code */
        uint64_t load_bias;
    } files[SITE_FILES];
    char paths[SITE_FILES][SITE_PATH_BYTES];
};

/* Puts the file that has `address` in the table, in place of the oldest. */
__attribute__((cold)) void call_site_add_file(struct call_site *site, uint64_t address);

/* Returns the index of the file that has `address`, or SITE_FILES. */
static inline size_t call_site_find_file(const struct call_site *site, uint64_t address)
{
    size_t index = 0;
    while (index < SITE_FILES && address - site->files[index].start >= site->files[index].bytes)
        index++;
    return index;
}

/* Records the return address of a call. */
static inline void call_site_set(struct call_site *site, const void *caller)
{
    const uint64_t address = (uintptr_t)caller;
    if (call_site_find_file(site, address) == SITE_FILES)
        call_site_add_file(site, address);
    atomic_store_explicit(&site->address, address, memory_order_release);
}

/* Copies the file's path, and returns the call's address within that file. Returns 0 if it is not known. Both
 * are untrusted. */
uint64_t call_site_read(const struct call_site *site, char path[SITE_PATH_BYTES]);
