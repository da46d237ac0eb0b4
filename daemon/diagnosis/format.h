/* The phrases of a finding's summary. Long lists are cut, so that it fits on a line of the journal. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "diagnosis.pb-c.h"

struct duration_words {
    char text[32];
};

/* "31.2 s" */
struct duration_words word_duration(uint64_t milliseconds);

/* "allreduce #7 (1024 float32, SUM)" */
void word_call(FILE *out, const Pb__CallView *call);

/* "rank 0, rank 1 and 30 more" */
void word_ranks(FILE *out, Pb__RankView *const *ranks, size_t count);
/* The same for the ranks that a finding has not heard of. */
void word_missing(FILE *out, const Pb__Finding *finding);

/* "rank 3 (pid 812 on node2), which has not arrived (...)" */
void word_awaited(FILE *out, const Pb__Finding *finding);

/* The ranks of `parent` that are alive, and have not come to its shrink. Says whether there are any. */
bool word_survivors_awaited(FILE *out, const Pb__Finding *shrink, const Pb__Finding *parent);
/* "; node node2 does not answer", or nothing. */
void word_silent(FILE *out, Pb__Silence *const *silent, size_t count);
