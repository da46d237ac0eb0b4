/* Puts a question to nodes, and gathers their testimony. */
#include "daemon/diagnosis/inquiry.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/diagnosis/hearing.h"
#include "daemon/util/timer.h"

#define ANSWER_PATIENCE (2 * SECOND)
/* Questions to a frozen node would pile up without end, so it gets no more until it has answered one. */
#define OVERDUE_MAX 8
#define HELD_BYTES_PER_USER (16 * MIB)

static void inquiry_free(struct inquiry *inquiry)
{
    DL_DELETE(inquiry->inquiries->open, inquiry);
    for (uint32_t i = 0; i < inquiry->summons_count; i++)
        message_free(inquiry->summonses[i].answer);
    if (inquiry->deadline)
        event_free(inquiry->deadline);
    free(inquiry);
}

int inquiries_start(struct inquiries *inquiries, struct status *status)
{
    /* So that an answer to this daemon's last life matches nothing. */
    *inquiries = (struct inquiries){.status = status, .last_id = status->runtime->roll->incarnation};
    inquiries->overdue = calloc(status->runtime->roll->capacity, sizeof(*inquiries->overdue));
    return inquiries->overdue ? 0 : -ENOMEM;
}

void inquiries_stop(struct inquiries *inquiries)
{
    while (inquiries->open)
        inquiry_free(inquiries->open);
    free(inquiries->overdue);
}

static struct findings *sum_up(struct inquiry *inquiry)
{
    CLEANUP(free) Pb__Testimony **testimonies = calloc(inquiry->summons_count + 1, sizeof(*testimonies));
    CLEANUP(free) Pb__Silence **silent = calloc(inquiry->summons_count + 1, sizeof(*silent));
    if (!testimonies || !silent)
        return NULL;

    struct evidence evidence = {
        .topic = inquiry->topic,
        .named = inquiry->named,
        .patience = inquiry->asker.patience,
        .testimonies = testimonies,
        .silent = silent,
        .cut = inquiry->cut,
    };
    for (uint32_t i = 0; i < inquiry->summons_count; i++) {
        struct summons *summons = &inquiry->summonses[i];
        if (summons->answer)
            testimonies[evidence.testimony_count++] = summons->answer->hearing->testimony;
        else if (*summons->error)
            silent[evidence.silent_count++] = &summons->silence;
    }
    return findings_new(&evidence);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    struct inquiry *inquiry = context;
    uint8_t *overdue = inquiry->inquiries->overdue;

    for (uint32_t i = 0; i < inquiry->summons_count; i++) {
        const struct summons *summons = &inquiry->summonses[i];
        overdue[summons->node] += summons->awaited && overdue[summons->node] < OVERDUE_MAX;
    }
    struct findings *findings = sum_up(inquiry);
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

static int compare_summonses(const void *a, const void *b)
{
    const uint32_t left = ((const struct summons *)a)->node, right = ((const struct summons *)b)->node;
    return ORDER(left, right);
}

static void summon(struct inquiry *inquiry, struct summons *summons, const Pb__Question *question)
{
    const struct status *status = inquiry->inquiries->status;

    pb__silence__init(&summons->silence);
    summons->silence.node = (char *)roll_name(status->runtime->roll, summons->node);
    summons->silence.error = summons->error;
    snprintf(summons->error, sizeof(summons->error), "its daemon may be frozen or cut off");
    if (inquiry->inquiries->overdue[summons->node] == OVERDUE_MAX)
        return;
    summons->awaited = true;
    summons->dialled = peers_state(status->runtime->peers, summons->node) != PEER_CONNECTED;
    summons->sent = clock_now();
    inquiry->awaited++;
    hearing_send(status, summons->node, PB__HEARING__KIND_QUESTION, &question->base);
}

int inquiry_open(struct inquiries *inquiries, const struct asker *asker, const struct group *group,
                 Pb__Question *question)
{
    const struct roll *roll = inquiries->status->runtime->roll;
    const uint32_t count = group ? (uint32_t)group->formation->n_parties : roll_listed_count(roll);
    struct inquiry *inquiry = calloc(1, sizeof(*inquiry) + count * sizeof(struct summons));
    if (!inquiry)
        return -ENOMEM;

    inquiry->inquiries = inquiries;
    inquiry->asker = *asker;
    inquiry->id = question->id = ++inquiries->last_id;
    inquiry->topic = question->inquiry->topic;
    inquiry->named = *question->inquiry->name;
    inquiry->summons_count = count;
    inquiry->deadline = evtimer_new(inquiries->status->runtime->base, on_deadline, inquiry);
    DL_APPEND(inquiries->open, inquiry);
    if (!inquiry->deadline || timer_set(inquiry->deadline, ANSWER_PATIENCE) < 0) {
        inquiry_free(inquiry);
        return -ENOMEM;
    }

    for (uint32_t i = 0, node = 0; i < count; i++, node++) {
        while (!group && !roll_lists(roll, node))
            node++;
        inquiry->summonses[i].node = group ? group_node_of(group, i) : node;
    }
    qsort(inquiry->summonses, count, sizeof(struct summons), compare_summonses);
    for (uint32_t i = 0; i < count; i++)
        summon(inquiry, &inquiry->summonses[i], question);
    conclude_if_complete(inquiry);
    return 0;
}

/* Waits for a node no longer. Returns NULL if it was not waited for. */
static struct summons *discharge(struct inquiry *inquiry, uint32_t node, const char *error)
{
    struct summons *summons = bsearch(&(struct summons){.node = node}, inquiry->summonses,
                                      inquiry->summons_count, sizeof(*summons), compare_summonses);
    if (!summons || !summons->awaited)
        return NULL;

    snprintf(summons->error, sizeof(summons->error), "%s", error);
    summons->awaited = false;
    inquiry->awaited--;
    conclude_if_complete(inquiry);
    return summons;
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

/* As NTP does, this takes the way there to be as long as the way back. A peer's times may be anything. */
static void add_timing(const struct status *status, const struct summons *summons, Pb__NodeView *view)
{
    const uint64_t elapsed = (uint64_t)(clock_now() - summons->sent);
    const uint64_t making = (uint64_t)view->answered - (uint64_t)view->heard;
    const bool own = summons->node == status->runtime->roll->self.node;

    view->round_trip_ns = own ? 0 : elapsed - MIN(making, elapsed);
    view->clock_offset_ns =
        own ? 0 : (int64_t)((uint64_t)view->heard - (uint64_t)summons->sent - view->round_trip_ns / 2);
    view->dialled = summons->dialled;
    view->disagrees = peers_disagrees(status->runtime->peers, summons->node);
}

void inquiries_take_testimony(struct inquiries *inquiries, uint32_t node, Pb__Notice **notice)
{
    const Pb__Testimony *testimony = (*notice)->hearing->testimony;
    struct inquiry *inquiry;

    inquiries->overdue[node] = 0;
    DL_SEARCH_SCALAR(inquiries->open, inquiry, id, testimony->id);
    struct summons *summons = inquiry ? discharge(inquiry, node, "") : NULL;
    if (!summons)
        return;

    if (testimony->node)
        add_timing(inquiries->status, summons, testimony->node);
    const size_t bytes = pb__testimony__get_packed_size(testimony);
    const bool fits = bytes_held_for(inquiries, inquiry->asker.uid) + bytes <= HELD_BYTES_PER_USER;
    inquiry->cut |= testimony->cut || !fits;
    if (fits) {
        inquiry->bytes += bytes;
        summons->answer = TAKE(*notice);
    }
}

void inquiries_lose_node(struct inquiries *inquiries, uint32_t node, const char *why)
{
    inquiries->overdue[node] = 0;
    for (struct inquiry *inquiry = inquiries->open; inquiry; inquiry = inquiry->next)
        discharge(inquiry, node, why);
}
