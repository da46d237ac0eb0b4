/* What all verbs share: their options, their entry points and their error reporting. */
#pragma once

#include "proto/base/base.h"

#define EXPLAINED_SIZE "1M" /* the default SIZE of "collctl explain" */

enum exit_code {
    EXIT_OK,
    EXIT_FAILED,
    EXIT_USAGE,
    EXIT_NO_DAEMON,
    EXIT_NOT_FOUND,
    EXIT_DENIED,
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
enum exit_code verb_status(const struct options *options);
enum exit_code verb_peers(const struct options *options);
enum exit_code verb_groups(const struct options *options);
enum exit_code verb_clients(const struct options *options);
enum exit_code verb_top(const struct options *options);
enum exit_code verb_metrics(const struct options *options);
enum exit_code verb_doctor(const struct options *options);
enum exit_code verb_trace(const struct options *options);
enum exit_code verb_jobs(const struct options *options);
enum exit_code verb_summary(const struct options *options);
enum exit_code verb_why(const struct options *options);
enum exit_code verb_history(const struct options *options);
enum exit_code verb_stragglers(const struct options *options);
enum exit_code verb_abort(const struct options *options);
enum exit_code verb_algorithms(const struct options *options);
enum exit_code verb_explain(const struct options *options);
enum exit_code verb_tune(const struct options *options);
enum exit_code verb_reload(const struct options *options);
enum exit_code verb_wait_ready(const struct options *options);
enum exit_code verb_keygen(const struct options *options);
enum exit_code verb_firewall(const struct options *options);
enum exit_code verb_run(const struct options *options);

/* Parses a collective's name into an enum collective. For an unknown name, prints the valid ones and
 * returns EXIT_USAGE. */
enum exit_code read_collective(const char *name, uint32_t *collective);

/* Prints an error to stderr, and returns `code`. */
PRINTF(2) enum exit_code fail(enum exit_code code, const char *format, ...);

/* Returns `allocated`, or exits if it is NULL. */
void *must(void *allocated);
