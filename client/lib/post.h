/* Checks a call's arguments, decides how its data will travel, and puts it on the board. */
#pragma once

#include "colld.h"
#include "proto/board/signature.h"

/* A call as the user made it. Arguments that the collective lacks are zero. */
struct arguments {
    enum collective collective;
    const void *input;
    void *output;
    size_t count;
    int type, op, root;
};

/* Blocks if `request` is NULL. */
colld_status post(colld_group *group, const struct arguments *arguments, colld_request **request);
