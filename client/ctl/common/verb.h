/* The verbs: what each is given, and how it ends. */
#pragma once

#include "proto/base/base.h"

#define EXPLAINED_SIZE "1M" /* unless one is given */

enum outcome {
    OUTCOME_OK,
    OUTCOME_FAILED,
    OUTCOME_USAGE,
    OUTCOME_NO_DAEMON,
    OUTCOME_NOT_FOUND,
    OUTCOME_DENIED,
};

struct options {
    const char *socket; /* NULL for the usual search */
    bool json;
    int64_t timeout, time, interval;
    long ranks, nodes, frames; /* 0 unless given */
    long ranks_per_node, node, root, calls;
    const char *algorithm, *collectives, *max_size;
    const char *config, *name, *user, *output;
    bool no_lending, keep_going, one_sided, local, verbose, help, version;
    char *const *operands; /* ends with NULL */
};

/* An outcome is collctl's exit status. */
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

/* Sets an enum collective, or tells the user which there are. */
enum outcome read_collective(const char *name, uint32_t *collective);

/* Tells the user, and returns `outcome`. */
PRINTF(2) enum outcome fail(enum outcome outcome, const char *format, ...);

/* Returns `allocated`, or exits if it is NULL. */
void *must(void *allocated);
