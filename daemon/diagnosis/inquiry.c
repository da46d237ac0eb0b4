/* Sends a question to nodes, and gathers their reports. */
#include "daemon/diagnosis/inquiry.h"

#include <assert.h>
#include <errno.h>
#include <utlist.h>

#include "daemon/diagnosis/query_message.h"
#include "daemon/util/timer.h"

#define ANSWER_TIMEOUT (2 * SECOND)
/* A node that has missed this many deadlines gets no more questions until it answers one. Otherwise they
 * would pile up without limit for a frozen node. */
#define OVERDUE_MAX 8
#define HELD_BYTES_PER_USER (16 * MIB)

static void inquiry_free(struct inquiry *inquiry)
{
    DL_DELETE(inquiry->inquiries->open, inquiry);
    for (uint32_t i = 0; i < inquiry->target_count; i++)
        message_free(inquiry->targets[i].answer);
    event_destroy(inquiry->deadline);
    free(inquiry);
}

int inquiries_start(struct inquiries *inquiries, struct status *status)
{
    /* Ids start at a random value, so that an answer meant for a previous run of this daemon matches
     * nothing. */
    *inquiries = (struct inquiries){.status = status, .last_id = status->runtime->node_table->incarnation};
    inquiries->overdue = calloc(status->runtime->node_table->capacity, sizeof(*inquiries->overdue));
    return inquiries->overdue ? 0 : -ENOMEM;
}

void inquiries_stop(struct inquiries *inquiries)
{
    while (inquiries->open)
        inquiry_free(inquiries->open);
    free(inquiries->overdue);
}

static struct findings *make_findings(struct inquiry *inquiry)
{
    CLEANUP(free) Pb__NodeReport **reports = calloc(inquiry->target_count + 1, sizeof(*reports));
    CLEANUP(free) Pb__Silence **silent = calloc(inquiry->target_count + 1, sizeof(*silent));
    if (!reports || !silent)
        return NULL;

    struct evidence evidence = {
        .topic = inquiry->topic,
        .name = inquiry->name,
        .stuck_after = inquiry->asker.stuck_after,
        .spread = inquiry->last_answered - inquiry->opened,
        .reports = reports,
        .silent = silent,
        .cut = inquiry->cut,
    };
    for (uint32_t i = 0; i < inquiry->target_count; i++) {
        struct target *target = &inquiry->targets[i];
        if (target->answer)
            reports[evidence.report_count++] = target->answer->query_message->node_report;
        else if (*target->error)
            silent[evidence.silent_count++] = &target->silence;
    }
    return findings_new(&evidence);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    struct inquiry *inquiry = context;
    uint8_t *overdue = inquiry->inquiries->overdue;

    for (uint32_t i = 0; i < inquiry->target_count; i++) {
        const struct target *target = &inquiry->targets[i];
        overdue[target->node] += target->awaited && overdue[target->node] < OVERDUE_MAX;
    }
    struct findings *findings = make_findings(inquiry);
    inquiry->asker.conclude(inquiry->inquiries->status, &inquiry->asker,
                            findings ? &findings->message : NULL);
    findings_free(findings);
    inquiry_free(inquiry);
}

static void conclude_if_complete(const struct inquiry *inquiry)
{
    if (!inquiry->awaited)
        event_active(inquiry->deadline, EV_TIMEOUT, 0);
}

static int compare_targets(const void *a, const void *b)
{
    return ORDER(((const struct target *)a)->node, ((const struct target *)b)->node);
}

static void send_question(struct inquiry *inquiry, struct target *target, const Pb__Question *question)
{
    const struct status *status = inquiry->inquiries->status;

    pb__silence__init(&target->silence);
    target->silence.node = (char *)node_table_name(status->runtime->node_table, target->node);
    target->silence.error = target->error;
    snprintf(target->error, sizeof(target->error), "its daemon may be frozen or cut off");
    if (inquiry->inquiries->overdue[target->node] == OVERDUE_MAX)
        return;
    target->awaited = true;
    target->dialled = peers_state(status->runtime->peers, target->node) != PEER_CONNECTED;
    target->sent = clock_now();
    inquiry->awaited++;
    query_message_send(status, target->node, PB__QUERY_MESSAGE__KIND_QUESTION, &question->base);
}

int inquiry_open_at(struct inquiries *inquiries, const struct asker *asker, const uint32_t *nodes,
                    uint32_t count, Pb__Question *question)
{
    struct inquiry *inquiry = calloc(1, sizeof(*inquiry) + count * sizeof(struct target));
    if (!inquiry)
        return -ENOMEM;

    inquiry->inquiries = inquiries;
    inquiry->asker = *asker;
    inquiry->id = question->id = ++inquiries->last_id;
    inquiry->topic = question->inquiry->topic;
    snprintf(inquiry->name, sizeof(inquiry->name), "%s", question->inquiry->name);
    inquiry->target_count = count;
    inquiry->opened = inquiry->last_answered = clock_now();
    inquiry->deadline = evtimer_new(inquiries->status->runtime->base, on_deadline, inquiry);
    DL_APPEND(inquiries->open, inquiry);
    if (!inquiry->deadline || timer_set(inquiry->deadline, ANSWER_TIMEOUT) < 0) {
        inquiry_free(inquiry);
        return -ENOMEM;
    }

    for (uint32_t i = 0; i < count; i++)
        inquiry->targets[i].node = nodes[i];
    qsort(inquiry->targets, count, sizeof(struct target), compare_targets);
    for (uint32_t i = 0; i < count; i++)
        send_question(inquiry, &inquiry->targets[i], question);
    conclude_if_complete(inquiry);
    return 0;
}

int inquiry_open(struct inquiries *inquiries, const struct asker *asker, const struct group *group,
                 Pb__Question *question)
{
    const struct node_table *table = inquiries->status->runtime->node_table;
    const uint32_t count = group ? (uint32_t)group->formation->n_group_nodes : node_table_listed_count(table);
    CLEANUP(free) uint32_t *nodes = calloc(count, sizeof(*nodes));
    if (!nodes)
        return -ENOMEM;

    for (uint32_t i = 0, node = 0; i < count; i++, node++) {
        while (!group && !node_table_lists(table, node))
            node++;
        nodes[i] = group ? group_table_index(group, i) : node;
    }
    return inquiry_open_at(inquiries, asker, nodes, count, question);
}

/* Stops waiting for a node. Returns its target, or NULL if it was not awaited. */
static struct target *stop_awaiting(struct inquiry *inquiry, uint32_t node, const char *error)
{
    struct target *target = bsearch(&(struct target){.node = node}, inquiry->targets, inquiry->target_count,
                                    sizeof(*target), compare_targets);
    if (!target || !target->awaited)
        return NULL;

    snprintf(target->error, sizeof(target->error), "%s", error);
    target->awaited = false;
    assert(inquiry->awaited > 0);
    inquiry->awaited--;
    conclude_if_complete(inquiry);
    return target;
}

uint32_t inquiries_count(const struct inquiries *inquiries, uint32_t uid)
{
    uint32_t count = 0;
    for (const struct inquiry *inquiry = inquiries->open; inquiry; inquiry = inquiry->next)
        count += inquiry->asker.uid == uid;
    return count;
}

static size_t bytes_held_for(const struct inquiries *inquiries, uint32_t uid)
{
    size_t bytes = 0;
    for (const struct inquiry *inquiry = inquiries->open; inquiry; inquiry = inquiry->next)
        bytes += inquiry->asker.uid == uid ? inquiry->bytes : 0;
    return bytes;
}

/* Estimates the round trip and clock offset as NTP does, assuming equal delays in both directions. The
 * peer's timestamps are untrusted, so the arithmetic is unsigned. */
static void add_timing(const struct status *status, const struct target *target, Pb__NodeView *view)
{
    const uint64_t elapsed = (uint64_t)(clock_now() - target->sent);
    const uint64_t processing = (uint64_t)view->answered - (uint64_t)view->heard;
    const bool own = target->node == status->runtime->node_table->self.node;

    view->round_trip_ns = own ? 0 : elapsed - MIN(processing, elapsed);
    view->clock_offset_ns =
        own ? 0 : (int64_t)((uint64_t)view->heard - (uint64_t)target->sent - view->round_trip_ns / 2);
    view->dialled = target->dialled;
    view->disagrees = peers_has_other_node_table(status->runtime->peers, target->node);
}

void inquiries_take_node_report(struct inquiries *inquiries, uint32_t node, Pb__Notice **notice)
{
    const Pb__NodeReport *report = (*notice)->query_message->node_report;
    struct inquiry *inquiry;

    inquiries->overdue[node] = 0;
    DL_SEARCH_SCALAR(inquiries->open, inquiry, id, report->id);
    struct target *target = inquiry ? stop_awaiting(inquiry, node, "") : NULL;
    if (!target)
        return;

    inquiry->last_answered = clock_now();
    if (report->node)
        add_timing(inquiries->status, target, report->node);
    const size_t bytes = pb__node_report__get_packed_size(report);
    const bool fits = bytes_held_for(inquiries, inquiry->asker.uid) + bytes <= HELD_BYTES_PER_USER;
    inquiry->cut |= report->cut || !fits;
    if (fits) {
        inquiry->bytes += bytes;
        target->answer = TAKE(*notice);
    }
}

void inquiries_lose_node(struct inquiries *inquiries, uint32_t node, const char *why)
{
    inquiries->overdue[node] = 0;
    for (struct inquiry *inquiry = inquiries->open; inquiry; inquiry = inquiry->next)
        stop_awaiting(inquiry, node, why);
}
