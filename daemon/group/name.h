/* A group's name together with its user, which is what ranks meet by. */
#pragma once

#include <stdio.h>

#include "proto/board/layout.h"

/* Zero-padded, so that it can be hashed as bytes. */
struct group_name {
    uint64_t shrinks; /* the generation that its ranks are survivors of, or 0 */
    uint64_t uid;
    char text[GROUP_NAME_BYTES];
};

static inline struct group_name group_name_of(uint32_t uid, const char *text)
{
    struct group_name name = {.uid = uid};
    snprintf(name.text, sizeof(name.text), "%s", text);
    return name;
}
