/* Formats the phrases of a finding's summary. Long lists are truncated, so that it fits on one log line. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "diagnosis.pb-c.h"

struct duration_text {
    char text[32];
};

/* Returns a duration as text, such as "31.2 s". */
struct duration_text format_elapsed(uint64_t milliseconds);

/* Prints a call, such as "allreduce #7 (1024 float32, SUM)". */
void format_call(FILE *out, const Pb__CallView *call);

/* Prints a list of ranks, such as "rank 0, rank 1 and 30 more". */
void format_ranks(FILE *out, Pb__RankView *const *ranks, size_t count);

/* Prints the group's ranks that no node reported, in the format of format_ranks. */
void format_missing_ranks(FILE *out, const Pb__Finding *finding);

/* Prints the ranks that the call waits for: "rank 3 (pid 812 on node2), which has not arrived (...)". */
void format_awaited(FILE *out, const Pb__Finding *finding);

/* Prints a rank's send or receive, and the rank that it waits for. `peer` is NULL if that is not known. */
void format_message(FILE *out, const Pb__RankView *rank, const Pb__RankView *peer, bool stuck);

/* Prints the ranks of `parent` that are alive but have not joined its shrink. Returns true if there are
 * any. */
bool format_survivors_awaited(FILE *out, const Pb__Finding *shrink, const Pb__Finding *parent);

/* Prints "; node node2 does not answer", or nothing if `count` is 0. */
void format_silent_nodes(FILE *out, Pb__Silence *const *silent, size_t count);
