/* Cutting text between its characters. */
#pragma once

#include <string.h>

/* How many of the bytes of `text`, up to `most`, are whole characters. */
static inline int utf8_prefix(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}
