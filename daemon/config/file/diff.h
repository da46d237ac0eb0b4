/* Compares a reloaded configuration with the running one. */
#pragma once

#include "daemon/config/file/keys.h"

#define CHANGES_MAX (FIXED_SECTIONS * SECTION_KEYS_MAX + 2)

/* The names of the keys that changed, plus "[user]" or "[rule]" if any such section did. They are static. */
struct changes {
    size_t count;
    char *names[CHANGES_MAX];
};

/* Prepares `fresh` for a reload: settings that need a restart are reset to their values in `running`.
 * Lists the changes that take effect now in `applied`, and the others in `deferred`. Returns 0 or -ENOMEM. */
int config_prepare_reload(struct config *fresh, const struct config *running, struct changes *applied,
                          struct changes *deferred);
