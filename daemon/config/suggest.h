/* Guessing what a mistyped word was meant to be. */
#pragma once

#include "proto/base/base.h"

struct guess {
    const char *typed;
    const char *word; /* the likeliest so far, or NULL if none was likely */
    size_t distance; /* in edits; 0 if the two differ at most in letter case */
};

/* Offers a word in lower case. Returns whether it is the likeliest so far. */
bool guess_consider(struct guess *guess, const char *word);
