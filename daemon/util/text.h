/* Users' text, on its way to tables, JSON and the journal. */
#pragma once

#include <stdbool.h>

/* Whether it is UTF-8 without control characters, so that it can be shown anywhere as it is. */
bool text_is_plain(const char *text);
