/* A group that is made from another is named after it, as "heat@5f0c/2.1" is after "heat@5f0c". The part
 * before the first slash is the name's stem. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline size_t name_stem_length(const char *name)
{
    return *name ? 1 + strcspn(name + 1, "/") : 0;
}

static inline bool names_share_stem(const char *a, const char *b)
{
    const size_t length = name_stem_length(a);
    return length == name_stem_length(b) && strncmp(a, b, length) == 0;
}

/* Returns true if `stem` is the whole stem of `name`. */
static inline bool name_has_stem(const char *name, const char *stem)
{
    return !stem[name_stem_length(stem)] && names_share_stem(name, stem);
}

/* Returns true if `name` belongs to a job of this program. An MPI job is named PROGRAM@ID. */
static inline bool name_has_program(const char *name, const char *program)
{
    const size_t length = strlen(program);
    return length < name_stem_length(name) && name[length] == '@' && strncmp(name, program, length) == 0;
}
