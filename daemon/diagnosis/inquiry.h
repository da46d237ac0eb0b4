/* Puts a question to nodes, and gathers their node report until each has answered or been lost, or time is
 * up.
 */
#pragma once

#include "daemon/diagnosis/findings.h"
#include "daemon/status/status.h"

/* Whom an inquiry is for. */
struct asker {
    uint32_t uid; /* that it counts against */
    struct client *client; /* NULL for the daemon itself, and once the client has gone */
    uint32_t request_id;
    int64_t patience; /* how long a call may wait before it counts as stuck */
    /* Called once, and never from inquiry_open. `findings` is NULL if there was no memory for them. */
    void (*conclude)(struct status *status, const struct asker *asker, const Pb__Findings *findings);
};

struct inquiry {
    struct inquiry *prev, *next;
    struct inquiries *inquiries;
    struct asker asker;
    uint64_t id;
    Pb__Topic topic;
    bool named, cut;
    struct event *deadline;
    size_t bytes; /* of the node report that it holds, as packed */

    uint32_t awaited, target_count;
    struct target {
        uint32_t node;
        bool awaited, dialled;
        int64_t sent;
        Pb__Notice *answer;
        Pb__Silence silence; /* if there is no answer */
        char error[96];
    } targets[]; /* by node */
};

struct inquiries {
    struct status *status;
    struct inquiry *open;
    uint64_t last_id;
    uint8_t *overdue; /* for each node, the deadlines that it has missed since it last answered */
};

int inquiries_start(struct inquiries *inquiries, struct status *status);
/* Concludes none. Accepts zeros. */
void inquiries_stop(struct inquiries *inquiries);

/* Asks the nodes of `group`, or with NULL all nodes. Gives the question its id. */
int inquiry_open(struct inquiries *inquiries, const struct asker *asker, const struct group *group,
                 Pb__Question *question);

uint32_t inquiries_count(const struct inquiries *inquiries, uint32_t uid);

/* `*notice` holds a node report that has been accepted, and may be taken. */
void inquiries_take_node_report(struct inquiries *inquiries, uint32_t node, Pb__Notice **notice);
void inquiries_lose_node(struct inquiries *inquiries, uint32_t node, const char *why);
