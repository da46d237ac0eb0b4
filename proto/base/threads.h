/* Counts a process's threads. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

/* Returns UINT32_MAX if /proc does not show the process. A directory has two links besides its
 * subdirectories'. */
static inline uint32_t threads_count(uint32_t pid)
{
    char path[32];
    struct stat directory;
    snprintf(path, sizeof(path), "/proc/%u/task", pid);
    return stat(path, &directory) == 0 && directory.st_nlink > 2 ? (uint32_t)(directory.st_nlink - 2)
                                                                 : UINT32_MAX;
}
