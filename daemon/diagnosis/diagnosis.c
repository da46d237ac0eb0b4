/* Accepts collctl's inquiries, and dispatches the query messages of other nodes. */
#include "daemon/diagnosis/diagnosis.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/diagnosis/job_totals.h"
#include "daemon/diagnosis/node_info.h"
#include "daemon/diagnosis/node_report.h"
#include "daemon/diagnosis/query_message.h"
#include "daemon/diagnosis/stall_log.h"
#include "daemon/util/timer.h"

/* The threshold for collctl. It is short, because whoever runs it already suspects a problem. */
#define STUCK_AFTER SECOND
#define INQUIRIES_PER_USER 32
#define BACKLOG_MAX 1024

struct diagnosis {
    struct status *status;
    struct history history;
    struct job_totals totals;
    struct inquiries inquiries;
    struct stalls stalls;

    /* Questions are answered one per event loop iteration, because an answer about thousands of groups
     * takes tens of milliseconds. */
    struct event *turn;
    uint32_t waiting;
    struct backlog_entry {
        uint32_t node;
        int64_t heard;
        Pb__Notice *notice;
    } backlog[BACKLOG_MAX];
};

/* Returns the uid whose groups the question is about, or -1 for all. Except for administrators, that is
 * the user who asked. */
static int64_t subject_of(const struct backlog_entry *entry)
{
    const Pb__Inquiry *inquiry = entry->notice->query_message->question->inquiry;
    return inquiry->owner_case ? (int64_t)inquiry->uid : -1;
}

/* Answers the first question, and moves that user's other questions to the back so that users take turns. */
static void answer_next(struct diagnosis *diagnosis)
{
    const struct backlog_entry next = diagnosis->backlog[0];
    struct backlog_entry deferred[BACKLOG_MAX];
    uint32_t ahead = 0, behind = 0;

    for (uint32_t i = 1; i < diagnosis->waiting; i++) {
        if (subject_of(&diagnosis->backlog[i]) == subject_of(&next))
            deferred[behind++] = diagnosis->backlog[i];
        else
            diagnosis->backlog[ahead++] = diagnosis->backlog[i];
    }
    memcpy(diagnosis->backlog + ahead, deferred, behind * sizeof(*deferred));
    diagnosis->waiting--;

    const Pb__Question *question = next.notice->query_message->question;
    if (question->inquiry->topic == PB__TOPIC__NODES || question->inquiry->topic == PB__TOPIC__TRACE)
        self_describe(diagnosis->status, next.node, question, next.heard);
    else if (question->inquiry->topic == PB__TOPIC__SUMMARY)
        job_totals_send(&diagnosis->totals, diagnosis->status, next.node, question);
    else
        node_report_send(diagnosis->status, &diagnosis->history, next.node, question);
    message_free(next.notice);
}

static void on_turn(UNUSED int fd, UNUSED short what, void *context)
{
    struct diagnosis *diagnosis = context;
    answer_next(diagnosis);
    if (diagnosis->waiting)
        timer_set(diagnosis->turn, 0);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    for (size_t i = 0; i < diagnosis->waiting; i++)
        message_free(diagnosis->backlog[i].notice);
    event_destroy(diagnosis->turn);
    stalls_stop(&diagnosis->stalls);
    inquiries_stop(&diagnosis->inquiries);
    history_clear(&diagnosis->history);
    job_totals_clear(&diagnosis->totals);
    free(diagnosis);
}
DEFINE_CLEANUP(struct diagnosis *, diagnosis_free)

int diagnosis_new(struct status *status, struct diagnosis **out)
{
    CLEANUP(diagnosis_free) struct diagnosis *diagnosis = calloc(1, sizeof(*diagnosis));
    if (!diagnosis)
        return -ENOMEM;

    diagnosis->status = status;
    diagnosis->turn = evtimer_new(status->runtime->base, on_turn, diagnosis);
    if (!diagnosis->turn)
        return -ENOMEM;
    const int r = inquiries_start(&diagnosis->inquiries, status)
                      ?: stalls_start(&diagnosis->stalls, &diagnosis->inquiries);
    if (r == 0)
        *out = TAKE(diagnosis);
    return r;
}

static void answer(UNUSED struct status *status, const struct asker *asker, const Pb__Findings *findings)
{
    if (!asker->client)
        return;
    if (!findings)
        return client_refuse_for_memory(asker->client, asker->request_id);

    client_reply(asker->client, asker->request_id, REPLY(INQUIRE, .inquire = (Pb__Findings *)findings), -1);
}

static struct inquiry *inquiry_of(const struct diagnosis *diagnosis, const struct client *client)
{
    struct inquiry *inquiry;
    DL_SEARCH_SCALAR(diagnosis->inquiries.open, inquiry, asker.client, client);
    return inquiry;
}

/* Clients with unsent replies count against the limit too, because those replies hold memory. */
static bool has_room(const struct diagnosis *diagnosis, uid_t uid)
{
    uint32_t count = inquiries_count(&diagnosis->inquiries, uid);
    for (const struct client *client = diagnosis->status->clients->list; client; client = client->next)
        count += client->credentials.uid == uid && client->channel.outgoing;
    return count < INQUIRIES_PER_USER;
}

/* Returns the traced group if this node has it. A trace polls many times a second, so it then asks only
 * that group's nodes. */
static const struct group *find_traced(const struct groups *groups, const struct client *client,
                                       const Pb__Inquiry *inquiry)
{
    const struct group *group = group_by_generation(groups, inquiry->generation);
    return inquiry->topic == PB__TOPIC__TRACE && group && client_may_see(client, group->formation->uid)
               ? group
               : NULL;
}

static int inquire(struct diagnosis *diagnosis, struct client *client, uint32_t request_id,
                   Pb__Inquiry inquiry)
{
    const struct asker asker = {client->credentials.uid, client, request_id, STUCK_AFTER, answer};
    char cause[CAUSE_BYTES] = "";

    if (!inquiry.owner_case && (!client->is_admin || inquiry.topic == PB__TOPIC__ABORT)) {
        inquiry.owner_case = PB__INQUIRY__OWNER_UID;
        inquiry.uid = asker.uid;
    }
    if (inquiry.topic == PB__TOPIC__ABORT)
        snprintf(cause, sizeof(cause), "user %u aborted the group with collctl (pid %d on %s)", asker.uid,
                 client->credentials.pid, client->runtime->node_table->self.name);
    /* Fields that this daemon does not know are not passed on. */
    inquiry.base.n_unknown_fields = 0;

    Pb__Question question = {PB_BASE(question), .inquiry = &inquiry, .cause = cause};
    return inquiry_open(&diagnosis->inquiries, &asker,
                        find_traced(diagnosis->status->groups, client, &inquiry), &question);
}

void diagnosis_answer(struct diagnosis *diagnosis, struct client *client, const Pb__Request *request)
{
    const Pb__Inquiry *inquiry = request->inquire;
    const char *wrong = query_message_check_inquiry(inquiry);

    if (wrong)
        client_refuse(client, request->id, PB__STATUS__ARGUMENT, "%s", wrong);
    else if (inquiry->owner_case && !client_may_see(client, inquiry->uid))
        client_refuse(client, request->id, PB__STATUS__DENIED,
                      "only root and the admin_group may see or abort another user's groups");
    else if (inquiry_of(diagnosis, client) || !has_room(diagnosis, client->credentials.uid))
        client_refuse(client, request->id, PB__STATUS__LIMIT,
                      "a connection may have one inquiry under way, and a user %d", INQUIRIES_PER_USER);
    else if (inquire(diagnosis, client, request->id, *inquiry) < 0)
        client_refuse_for_memory(client, request->id);
}

static void take_question(struct diagnosis *diagnosis, uint32_t node, Pb__Notice **notice)
{
    struct group *group =
        group_by_generation(diagnosis->status->groups, (*notice)->query_message->question->generation);
    if (group)
        stalls_note_question(group);
    if (diagnosis->waiting == BACKLOG_MAX)
        answer_next(diagnosis);
    diagnosis->backlog[diagnosis->waiting++] = (struct backlog_entry){node, clock_now(), TAKE(*notice)};
    timer_set(diagnosis->turn, 0);
}

void diagnosis_take_message(struct diagnosis *diagnosis, uint32_t node, Pb__Notice **notice)
{
    const Pb__QueryMessage *message = (*notice)->query_message;
    if (!query_message_accept(message))
        return;

    if (message->kind_case == PB__QUERY_MESSAGE__KIND_QUESTION)
        take_question(diagnosis, node, notice);
    else if (message->kind_case == PB__QUERY_MESSAGE__KIND_NODE_REPORT)
        inquiries_take_node_report(&diagnosis->inquiries, node, notice);
    else
        stalls_take_report(diagnosis->status, node, message->stall);
}

void diagnosis_watch_stalls(struct diagnosis *diagnosis)
{
    stalls_watch(&diagnosis->stalls);
}

void diagnosis_add_group(struct diagnosis *diagnosis, const struct group *group)
{
    job_totals_begin(&diagnosis->totals, group);
    stalls_watch(&diagnosis->stalls);
}

static void on_job_ended(void *context, const struct mpi_job *job)
{
    struct diagnosis *diagnosis = context;
    history_add_records(&diagnosis->history, job);
    job_totals_add_records(&diagnosis->totals, job);
}

static void on_job_mismatched(void *diagnosis, const struct mpi_job *job, const char *text)
{
    job_totals_add_mismatch(&((struct diagnosis *)diagnosis)->totals, job, text);
}

static void on_job_stalled(void *diagnosis, const struct mpi_job *job)
{
    stalls_ask_about_job(&((struct diagnosis *)diagnosis)->stalls, job);
}

struct mpi_jobs_owner diagnosis_as_owner(struct diagnosis *diagnosis)
{
    return (struct mpi_jobs_owner){diagnosis, on_job_ended, on_job_mismatched, on_job_stalled};
}

void diagnosis_save_group(struct diagnosis *diagnosis, const struct group *group)
{
    job_totals_add_group(&diagnosis->totals, group);
    if (!group->formation->channel)
        history_add(&diagnosis->history, group);
    if (HASH_COUNT(diagnosis->status->groups->by_generation) == 1)
        stalls_unwatch(&diagnosis->stalls);
}

/* The inquiry continues, so that a user cannot evade the limit by disconnecting. */
void diagnosis_lose_client(struct diagnosis *diagnosis, const struct client *client)
{
    struct inquiry *inquiry = inquiry_of(diagnosis, client);
    if (inquiry)
        inquiry->asker.client = NULL;
}

void diagnosis_lose_node(struct diagnosis *diagnosis, uint32_t node, const char *why)
{
    inquiries_lose_node(&diagnosis->inquiries, node, why);
}
