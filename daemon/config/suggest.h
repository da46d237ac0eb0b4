/* Finds the closest valid word to a mistyped one, for "did you mean" messages. */
#pragma once

#include "proto/base/base.h"

struct guess {
    const char *typed;
    const char *word; /* the best match so far, or NULL if none was close */
    size_t distance; /* in edits; 0 if the two differ at most in letter case */
};

/* Compares a candidate, in lower case, with the typed word. Returns true if it is the best match so far,
 * and then keeps the pointer. */
bool guess_consider(struct guess *guess, const char *word);
