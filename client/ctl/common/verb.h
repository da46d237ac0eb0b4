/* What all verbs share: their options, their entry points and their error reporting. */
#pragma once

#include "proto/base/base.h"

#define EXPLAINED_SIZE "1M" /* the default SIZE of "collctl explain" */

enum outcome {
    OUTCOME_OK,
    OUTCOME_FAILED,
    OUTCOME_USAGE,
    OUTCOME_NO_DAEMON,
    OUTCOME_NOT_FOUND,
    OUTCOME_DENIED,
};

struct options {
    const char *socket; /* NULL to search the default places */
    bool json;
    int64_t timeout, time, interval;
    long ranks, nodes, frames; /* 0 unless given */
    long ranks_per_node, node, root, calls;
    const char *algorithm, *collectives, *max_size;
    const char *config, *name, *user, *output;
    bool no_lending, keep_going, one_sided, local, verbose, help, version;
    char *const *operands; /* ends with NULL */
};

/* The verbs. verb_NAME runs "collctl NAME", as the table in main.c describes it. Each prints its own
 * output and errors, and returns collctl's exit status. */
enum outcome verb_status(const struct options *options);
enum outcome verb_peers(const struct options *options);
enum outcome verb_groups(const struct options *options);
enum outcome verb_clients(const struct options *options);
enum outcome verb_top(const struct options *options);
enum outcome verb_metrics(const struct options *options);
enum outcome verb_doctor(const struct options *options);
enum outcome verb_trace(const struct options *options);
enum outcome verb_why(const struct options *options);
enum outcome verb_history(const struct options *options);
enum outcome verb_stragglers(const struct options *options);
enum outcome verb_abort(const struct options *options);
enum outcome verb_algorithms(const struct options *options);
enum outcome verb_explain(const struct options *options);
enum outcome verb_tune(const struct options *options);
enum outcome verb_reload(const struct options *options);
enum outcome verb_wait_ready(const struct options *options);
enum outcome verb_keygen(const struct options *options);
enum outcome verb_firewall(const struct options *options);
enum outcome verb_run(const struct options *options);

/* Parses a collective's name into an enum collective. For an unknown name, prints the valid ones and
 * returns OUTCOME_USAGE. */
enum outcome read_collective(const char *name, uint32_t *collective);

/* Prints an error to stderr, and returns `outcome`. */
PRINTF(2) enum outcome fail(enum outcome outcome, const char *format, ...);

/* Returns `allocated`, or exits if it is NULL. */
void *must(void *allocated);
