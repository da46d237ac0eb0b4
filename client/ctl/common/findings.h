/* Prints the results of an inquiry, as text or as JSON. */
#pragma once

#include <jansson.h>

#include "proto/control.pb-c.h"

/* Returns the findings as a new JSON object. For PB__TOPIC__STRAGGLERS, sorts each group's ranks in place,
 * worst first. */
json_t *findings_encode(const Pb__Findings *findings, Pb__Topic topic);

/* Returns a new JSON array of the nodes that did not answer. */
json_t *findings_encode_silent(const Pb__Findings *findings);

/* Prints the output of "collctl why": a summary of each group, and the ranks that it waits for. */
void findings_print_why(const Pb__Findings *findings);

/* Prints the output of "collctl history": each rank's last calls. */
void findings_print_history(const Pb__Findings *findings);

/* Prints the output of "collctl stragglers". Sorts each group's ranks in place, worst first. */
void findings_print_stragglers(const Pb__Findings *findings);

/* Prints the groups and joins that were aborted. */
void findings_print_abort(const Pb__Findings *findings);
