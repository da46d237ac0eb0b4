/* The [rule NAME] sections. The keys of rule_section fill the rule that was added last. */
#pragma once

#include "daemon/config/config.h"

/* Appends an empty rule with a copy of `name`. Returns 0, or -ENOMEM with `error` set. */
int rule_add(Pb__Tuning *tuning, const char *name, char error[CONFIG_ERROR_BYTES]);

/* Checks that the last rule sets something, once its keys are parsed. Returns 0, or -EINVAL with `error`
 * set. */
int rule_finish(const Pb__Tuning *tuning, char error[CONFIG_ERROR_BYTES]);

/* Prints the rule as a section of colld.conf. */
void rule_print(const Pb__Rule *rule, FILE *file);
