/* Sends the messages of a diagnosis to nodes, and checks those that arrive. */
#pragma once

#include "daemon/status/status.h"

#define CALLS_PER_GROUP 32768 /* in one node report */

/* `message` is of the type that `kind` names. */
void query_message_send(const struct status *status, uint32_t node, Pb__QueryMessage__KindCase kind,
                        const ProtobufCMessage *message);

/* Returns NULL, or what is wrong with it. */
const char *query_message_check_inquiry(const Pb__Inquiry *inquiry);

bool inquiry_is_about(const Pb__Inquiry *inquiry, uint32_t uid, const char *name);

/* Whether an unpacked query message can be acted on. If so, its text has been made short and fit to print. */
bool query_message_accept(const Pb__QueryMessage *query_message);
