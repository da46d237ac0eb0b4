/* Prints the results. They are either a table in nccl-tests' format, printed a row at a time, or one JSON
 * document at the end. Only rank 0 reports. */
#pragma once

#include <jansson.h>

#include "client/bench/options.h"

struct report {
    const struct options *options;
    json_t *document; /* NULL for a table */
    double busbw_total;
    long busbw_count;
};

/* Initializes `report`, and prints the table's header. Borrows `options`. */
void report_begin(struct report *report, const struct options *options, int ranks);

/* Adds one trial's results. Only the placements that the options select are read. */
void report_row(struct report *report, const struct trial *trial, const struct measurement row[PLACEMENTS]);

/* Prints the table's summary, or prints and frees the JSON document. Exits if the output cannot be
 * written. */
void report_end(struct report *report, int64_t wrong);
