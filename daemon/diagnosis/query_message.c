/* Sends query messages to nodes, and validates those that arrive. */
#include "daemon/diagnosis/query_message.h"

#include "daemon/analysis/naming.h"
#include "daemon/util/text.h"
#include "proto/base/slurm.h"
#include "proto/shm/layout.h"

#define WORD_BYTES 32
#define SUMMARY_BYTES 1700 /* fits on one log line, with the group's name */

void query_message_send(const struct status *status, uint32_t node, Pb__QueryMessage__KindCase kind,
                        const ProtobufCMessage *message)
{
    Pb__QueryMessage envelope = {PB_BASE(query_message), .kind_case = kind};
    envelope.question = (Pb__Question *)message; /* in a union with the other kinds */
    peers_send(status->runtime->peers, node, NOTICE(QUERY_MESSAGE, .query_message = &envelope));
}

const char *query_message_check_inquiry(const Pb__Inquiry *inquiry)
{
    if (!inquiry || (unsigned)inquiry->topic > PB__TOPIC__SUMMARY || inquiry->calls > CALLS_IN_FLIGHT)
        return "the daemon does not know this question";
    if (strlen(inquiry->name) >= GROUP_NAME_BYTES || !text_is_plain(inquiry->name))
        return "no group can have that name: it is too long, is not UTF-8, or has control characters";
    if (!*inquiry->name && (inquiry->topic == PB__TOPIC__HISTORY || inquiry->topic == PB__TOPIC__ABORT))
        return "a group's name cannot be empty";
    return NULL;
}

bool inquiry_is_about(const Pb__Inquiry *inquiry, uint32_t uid, const char *name)
{
    return (!inquiry->owner_case || inquiry->uid == uid) &&
           (!*inquiry->name || strcmp(inquiry->name, name) == 0);
}

bool inquiry_is_about_job(const Pb__Inquiry *inquiry, uint32_t uid, const char *name, uint32_t slurm_job)
{
    return (!inquiry->owner_case || inquiry->uid == uid) &&
           (!*inquiry->name || names_share_stem(inquiry->name, name) ||
            name_has_program(name, inquiry->name) ||
            (slurm_job && slurm_job == slurm_job_parse(inquiry->name)));
}

static bool is_printable_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

/* Truncates `text` and replaces unprintable bytes. Never writes to an empty string, which may be a
 * constant. */
static void sanitize(char *text, size_t size)
{
    if (strnlen(text, size) == size)
        text[size - 1] = '\0';
    if (is_printable_ascii(text) || text_is_plain(text))
        return;
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}

static void sanitize_call(const Pb__CallView *call)
{
    sanitize(call->collective, WORD_BYTES);
    sanitize(call->type, WORD_BYTES);
    sanitize(call->op, WORD_BYTES);
}

static bool accept_rank(Pb__RankView *rank, uint32_t size)
{
    sanitize(rank->node, HOST_NAME_BYTES);
    sanitize(rank->process, WORD_BYTES);
    if (rank->waits_in)
        sanitize_call(rank->waits_in);
    for (size_t i = 0; i < rank->n_calls; i++)
        sanitize_call(rank->calls[i]);
    if (rank->message)
        sanitize_call(rank->message);
    for (size_t i = 0; i < rank->n_mpi_calls; i++)
        sanitize_call(rank->mpi_calls[i]);
    if (rank->site)
        sanitize(rank->site->file, SITE_PATH_BYTES);
    rank->placed_case = PB__RANK_VIEW__PLACED__NOT_SET;
    return rank->rank < size;
}

static bool accept_group(const Pb__GroupView *group)
{
    sanitize(group->name, GROUP_NAME_BYTES);
    sanitize(group->cause, CAUSE_BYTES);
    sanitize(group->label, COMM_LABEL_BYTES);
    sanitize(group->mismatch, CAUSE_BYTES);
    for (size_t i = 0; i < group->n_ranks; i++)
        if (!accept_rank(group->ranks[i], group->size))
            return false;
    return group->n_ranks && group->size <= GROUP_SIZE_MAX;
}

static void sanitize_totals(const Pb__JobTotals *totals)
{
    sanitize(totals->name, GROUP_NAME_BYTES);
    sanitize(totals->first_error, CAUSE_BYTES);
    for (size_t i = 0; i < totals->n_stragglers; i++)
        sanitize(totals->stragglers[i]->node, HOST_NAME_BYTES);
}

static bool accept_node_report(const Pb__NodeReport *report)
{
    for (size_t i = 0; i < report->n_totals; i++)
        sanitize_totals(report->totals[i]);
    if (report->node) {
        sanitize(report->node->node, HOST_NAME_BYTES);
        sanitize(report->node->version, WORD_BYTES);
        sanitize(report->node->ucx_version, WORD_BYTES);
    }
    for (size_t i = 0; i < report->n_groups; i++)
        if (!accept_group(report->groups[i]))
            return false;
    return true;
}

/* An abort must name both a user and a group. */
static bool accept_question(const Pb__Question *question)
{
    sanitize(question->cause, CAUSE_BYTES);
    return !query_message_check_inquiry(question->inquiry) &&
           (question->inquiry->topic != PB__TOPIC__ABORT ||
            (question->inquiry->owner_case && *question->cause && !question->generation));
}

bool query_message_accept(const Pb__QueryMessage *message)
{
    if (!message || !message->question)
        return false;

    switch (message->kind_case) {
    case PB__QUERY_MESSAGE__KIND_QUESTION:
        return accept_question(message->question);
    case PB__QUERY_MESSAGE__KIND_NODE_REPORT:
        return accept_node_report(message->node_report);
    case PB__QUERY_MESSAGE__KIND_STALL:
        sanitize(message->stall->summary, SUMMARY_BYTES);
        return true;
    default:
        return false;
    }
}
