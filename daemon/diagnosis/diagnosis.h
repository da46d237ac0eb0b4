/* Asks all nodes what their groups are doing, for collctl and for stall warnings in the log. It reads the
 * groups' shared segments, and does not take part in their calls. Main thread only. The protocol is
 * described in inquiry.h. */
#pragma once

#include "daemon/status/status.h"

struct diagnosis;

/* Creates the diagnosis state. Borrows `status`. Returns 0 or -ENOMEM. */
int diagnosis_new(struct status *status, struct diagnosis **out);

/* Frees it, dropping open inquiries without a reply. Accepts NULL. */
void diagnosis_free(struct diagnosis *diagnosis);

/* Starts the inquiry that a client requests, or replies with an error. The findings are sent later. */
void diagnosis_answer(struct diagnosis *diagnosis, struct client *client, const Pb__Request *request);

/* Validates and handles the QueryMessage in `*notice`, which came from `node`. May take `*notice`. */
void diagnosis_take_message(struct diagnosis *diagnosis, uint32_t node, Pb__Notice **notice);

/* Starts the scan for stalls, if it is not running. Call it after a reload. */
void diagnosis_watch_stalls(struct diagnosis *diagnosis);

/* Call this for each new group. */
void diagnosis_add_group(struct diagnosis *diagnosis, const struct group *group);

/* Returns the callbacks by which it learns of what happens to MPI jobs. */
struct mpi_jobs_owner diagnosis_as_owner(struct diagnosis *diagnosis);

/* Saves the last calls of a group that is about to be freed. */
void diagnosis_save_group(struct diagnosis *diagnosis, const struct group *group);

/* Detaches a disconnected client from its open inquiry, if it has one. */
void diagnosis_lose_client(struct diagnosis *diagnosis, const struct client *client);

/* Stops all inquiries from waiting for `node`. Their findings give `why` as the reason. */
void diagnosis_lose_node(struct diagnosis *diagnosis, uint32_t node, const char *why);
