/* The cluster key's file, as the daemon and collctl both read it. */
#pragma once

#include <errno.h>
#include <sodium.h>
#include <stdint.h>
#include <unistd.h>

#define KEY_BYTES 32

/* Returns 0, -EILSEQ if the file holds anything but a key in hexadecimal, or the -errno of reading it. */
static inline int key_read(int fd, uint8_t key[KEY_BYTES])
{
    char text[8 * KEY_BYTES];
    const ssize_t length = read(fd, text, sizeof(text));
    if (length < 0)
        return -errno;

    size_t bytes;
    const int r = sodium_hex2bin(key, KEY_BYTES, text, (size_t)length, " \t\r\n", &bytes, NULL);
    sodium_memzero(text, sizeof(text));
    return r < 0 || bytes != KEY_BYTES || length == sizeof(text) ? -EILSEQ : 0;
}
