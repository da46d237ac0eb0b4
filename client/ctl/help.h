/* --help, from the table of verbs. */
#pragma once

#include "client/ctl/command.h"

/* With no verb, an overview of them all. */
void help_print(const struct verb *verb);
