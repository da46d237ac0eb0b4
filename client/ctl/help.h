/* Prints --help from the table of verbs. */
#pragma once

#include "client/ctl/command.h"

/* Prints the help for one verb, or an overview of all verbs if `verb` is NULL. */
void help_print(const struct verb *verb);
