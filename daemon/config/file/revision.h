/* What a new reading of colld.conf changes in a running daemon. */
#pragma once

#include "daemon/config/file/keys.h"

#define CHANGES_MAX (FIXED_SECTIONS * SECTION_KEYS_MAX + 2)

/* The names of keys, and of the kinds of named section. */
struct changes {
    size_t count;
    char *names[CHANGES_MAX];
};

/* Gives `fresh` the running values of what cannot change without a restart, and lists both kinds of change.
 * Returns 0 or -ENOMEM. */
int config_revise(struct config *fresh, const struct config *running, struct changes *applied,
                  struct changes *deferred);
