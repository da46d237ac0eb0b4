/* Turns an address in a program into a function and a line, with binutils' addr2line. */
#pragma once

#include "proto/control.pb-c.h"

struct site_name {
    char function[256]; /* these two are "" where the file has no symbols, or cannot be read from here */
    char line[512]; /* as "/src/heat.c:42" */
};

/* The job's `owner` chose the file, so root reads it as that user, and other users do not read it. The
 * texts are printable ASCII. */
struct site_name site_resolve(const Pb__Site *site, uint32_t owner);
