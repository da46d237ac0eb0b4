/* Finds out from all nodes what groups are doing, for collctl and the journal. It only reads their shared
 * segments. */
#pragma once

#include "daemon/status/status.h"

struct diagnosis;

int diagnosis_new(struct status *status, struct diagnosis **out);
/* Accepts NULL. */
void diagnosis_free(struct diagnosis *diagnosis);

void diagnosis_answer(struct diagnosis *diagnosis, struct client *client, const Pb__Request *request);
/* `*notice` is a `query_message`, and may be taken. */
void diagnosis_take_message(struct diagnosis *diagnosis, uint32_t node, Pb__Notice **notice);

void diagnosis_note_group(struct diagnosis *diagnosis);
/* Keeps the last calls of a group that is about to be freed. */
void diagnosis_remember(struct diagnosis *diagnosis, const struct group *group);

void diagnosis_lose_client(struct diagnosis *diagnosis, const struct client *client);
void diagnosis_lose_node(struct diagnosis *diagnosis, uint32_t node, const char *why);
