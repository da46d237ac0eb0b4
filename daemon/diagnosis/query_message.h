/* Sends query messages to nodes, and validates those that arrive. */
#pragma once

#include "daemon/status/status.h"

#define CALLS_PER_GROUP 32768 /* in one node report */

/* Sends `message` to `node`. It is borrowed, and must be of the type that `kind` names. */
void query_message_send(const struct status *status, uint32_t node, Pb__QueryMessage__KindCase kind,
                        const ProtobufCMessage *message);

/* Returns NULL if the inquiry is valid, and otherwise a static error message. */
const char *query_message_check_inquiry(const Pb__Inquiry *inquiry);

/* Returns true if a group with this owner and name matches the inquiry. */
bool inquiry_is_about(const Pb__Inquiry *inquiry, uint32_t uid, const char *name);

/* The same if the inquiry names the group's job: by any name with the same stem, or by its Slurm id. */
bool inquiry_is_about_job(const Pb__Inquiry *inquiry, uint32_t uid, const char *name, uint32_t slurm_job);

/* Returns true if a received message is valid. Truncates its strings and makes them printable, in place. */
bool query_message_accept(const Pb__QueryMessage *message);
