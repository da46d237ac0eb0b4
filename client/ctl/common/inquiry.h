/* What the verbs that ask every node have in common. */
#pragma once

#include "client/ctl/common/ask.h"

/* From the GROUP operand and --user. Tells the user what is wrong. */
enum outcome inquiry_read(const struct options *options, Pb__Topic topic, Pb__Inquiry *inquiry);

/* Asks which groups of the inquiry's name have not ended, leaves the findings in `answer`, and makes the
 * inquiry one about their owner. An administrator must choose among several. */
enum outcome inquiry_find_owner(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer);

/* As ask_inquiry, but tells the user of a failure. */
enum outcome inquire(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer);

/* Tells the user of nodes that were silent, and of findings that were cut. */
void inquiry_warn_of_gaps(const Pb__Findings *findings);
