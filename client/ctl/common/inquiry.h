/* Helpers for the verbs that send an inquiry, a query that the daemon forwards to every node. */
#pragma once

#include "client/ctl/common/ask.h"

/* Initializes `inquiry` from the GROUP operand and --user. Prints any usage error. */
enum outcome inquiry_read(const struct options *options, Pb__Topic topic, Pb__Inquiry *inquiry);

/* Looks up the live groups with the inquiry's name, and restricts the inquiry to their owner. Leaves the
 * findings in `answer`. Fails if several users have such a group, which only an administrator can see. */
enum outcome inquiry_find_owner(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer);

/* Like ask_inquiry, but prints any error. */
enum outcome inquire(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer);

/* Warns on stderr about nodes that did not answer, and about truncated findings. */
void inquiry_warn_of_gaps(const Pb__Findings *findings);
