/* Truncates UTF-8 text at a character boundary. */
#pragma once

#include <string.h>

/* Returns the length of the longest prefix of whole characters that fits in `most` bytes. */
static inline int utf8_prefix(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}
