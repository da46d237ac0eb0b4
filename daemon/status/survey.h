/* What the data threads have last said of their links, kept so that collctl never waits for one. */
#pragma once

#include "control.pb-c.h"
#include "daemon/transport/links/rails.h"

/* Starts as zeros. */
struct survey {
    struct surveyed_link *links; /* by node, worker and rail */
    size_t count;
};

/* A report that finds no memory is dropped. */
void survey_note(struct survey *survey, const struct link_report *report);
void survey_clear(struct survey *survey);

/* Fills `list`, which has room for all links, with those to a node. Returns their number. They last until the
 * survey next changes. */
size_t survey_list(struct survey *survey, const struct devices *devices, uint32_t node, Pb__LinkInfo **list);
