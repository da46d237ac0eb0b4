/* An inquiry sends one question to a set of nodes, and gathers their reports. The messages are:
 *
 *   Question    asker to each node        what to report, or which group to abort
 *   NodeReport  node to asker             the answer, with the question's id
 *   Stall       asker to a group's nodes  the summary of a stuck call, to log (see stall_log.h)
 *
 * An inquiry concludes when every node has answered or been lost, or after two seconds. */
#pragma once

#include "daemon/analysis/findings.h"
#include "daemon/status/status.h"

/* Who started an inquiry, and how to deliver its findings. */
struct asker {
    uint32_t uid; /* the user whose limits it counts against */
    struct client *client; /* NULL for the daemon itself, and once the client has gone */
    uint32_t request_id;
    int64_t stuck_after; /* how long a call may wait before it counts as stuck */
    /* Called once, and never from inquiry_open. `findings` is NULL if there was no memory for them. */
    void (*conclude)(struct status *status, const struct asker *asker, const Pb__Findings *findings);
};

struct inquiry {
    struct inquiry *prev, *next;
    struct inquiries *inquiries;
    struct asker asker;
    uint64_t id;
    Pb__Topic topic;
    char name[GROUP_NAME_BYTES];
    bool cut;
    int64_t opened, last_answered;
    struct event *deadline;
    size_t bytes; /* the packed size of the node reports that it holds */

    uint32_t awaited, target_count;
    struct target {
        uint32_t node;
        bool awaited, dialled;
        int64_t sent;
        Pb__Notice *answer;
        Pb__Silence silence; /* if there is no answer */
        char error[96];
    } targets[]; /* sorted by node */
};

struct inquiries {
    struct status *status;
    struct inquiry *open;
    uint64_t last_id;
    uint8_t *overdue; /* for each node, the deadlines that it has missed since it last answered */
};

/* Initializes `inquiries`. Returns 0 or -ENOMEM. */
int inquiries_start(struct inquiries *inquiries, struct status *status);

/* Frees all open inquiries without calling `conclude`. Accepts a zeroed structure. */
void inquiries_stop(struct inquiries *inquiries);

/* Sends `question` to the nodes of `group`, or to all listed nodes if that is NULL. Sets question->id, and
 * copies `asker`. Returns 0 or -ENOMEM. */
int inquiry_open(struct inquiries *inquiries, const struct asker *asker, const struct group *group,
                 Pb__Question *question);

/* The same for these nodes. */
int inquiry_open_at(struct inquiries *inquiries, const struct asker *asker, const uint32_t *nodes,
                    uint32_t count, Pb__Question *question);

/* Returns the number of open inquiries that count against `uid`. */
uint32_t inquiries_count(const struct inquiries *inquiries, uint32_t uid);

/* Handles a NodeReport that has passed query_message_accept. May take `*notice`. */
void inquiries_take_node_report(struct inquiries *inquiries, uint32_t node, Pb__Notice **notice);

/* Stops all inquiries from waiting for `node`, and records `why` as the reason. */
void inquiries_lose_node(struct inquiries *inquiries, uint32_t node, const char *why);
