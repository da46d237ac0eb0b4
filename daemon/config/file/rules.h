/* The [rule NAME] sections. The keys of rule_section fill the rule that was added last. */
#pragma once

#include "daemon/config/config.h"

int rule_add(Pb__Tuning *tuning, const char *name, char error[CONFIG_ERROR_BYTES]);

/* Checks the last rule, once its keys are parsed. */
int rule_finish(const Pb__Tuning *tuning, char error[CONFIG_ERROR_BYTES]);

void rule_print(const Pb__Rule *rule, FILE *file);
