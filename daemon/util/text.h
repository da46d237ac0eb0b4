/* Validates text from users before it goes into tables, JSON or the journal. */
#pragma once

#include <stdbool.h>

/* Returns true if `text` is valid UTF-8 without control characters, and so is safe to print unescaped. */
bool text_is_plain(const char *text);
