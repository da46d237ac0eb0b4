/* Formats the sentences about a job. Ranks are named by their numbers in the job. */
#pragma once

#include <stdio.h>

#include "daemon/analysis/wait_graph.h"

/* Prints that these ranks keep `waiting` others of the job's `size` waiting, and what each is doing. There
 * are `count` of them, of which `listed` are given. */
void format_culprits(FILE *out, const struct process *const *culprits, size_t listed, size_t count,
                     size_t waiting, size_t size);

/* Prints a cycle of `count` processes that wait for one another, of which the first `listed` are given. */
void format_cycle(FILE *out, const struct process *const *cycle, size_t listed, size_t count,
                  bool is_certain);

/* Prints the call that these processes are in, and whom it waits for. */
void format_chain_line(FILE *out, const struct wait_graph *graph, const struct process *const *waiting,
                       size_t count);
