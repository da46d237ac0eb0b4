/* Helpers for the verbs that send an inquiry, a query that the daemon forwards to every node. */
#pragma once

#include "client/ctl/common/rpc.h"

/* Initializes `inquiry` from the GROUP operand and --user. Prints any usage error. */
enum exit_code inquiry_read(const struct options *options, Pb__Topic topic, Pb__Inquiry *inquiry);

/* Looks up the live groups with the inquiry's name, and restricts the inquiry to their owner. Leaves the
 * findings in `answer`. Fails if several users have such a group, which only an administrator can see. */
enum exit_code inquiry_find_owner(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer);

/* Like rpc_inquire, but prints any error. */
enum exit_code inquire(const struct options *options, Pb__Inquiry *inquiry, struct answer *answer);

/* Warns on stderr about nodes that did not answer, and about truncated findings. */
void inquiry_warn_of_gaps(const Pb__Findings *findings);
