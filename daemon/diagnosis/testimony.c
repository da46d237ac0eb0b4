/* This node's answer to a question about groups. */
#include "daemon/diagnosis/testimony.h"

#include <fcntl.h>
#include <utlist.h>

#include "daemon/diagnosis/hearing.h"
#include "daemon/group/failure.h"

#define TESTIMONY_BYTES_MAX (16 * MIB) /* of portraits; the message is a fraction of that */
#define ENDINGS_PER_USER 8

struct testimony {
    const Pb__Question *question;
    uint32_t calls; /* for each rank */
    Pb__Testimony message;
    size_t room, bytes;
    struct portrait *fresh; /* those that are not the archive's */

    /* One process may be in thousands of groups. */
    struct known_process {
        uint32_t pid;
        const char *state;
    } known[256];
};

/* "" where /proc does not show it. */
static const char *read_process_state(uint32_t pid)
{
    static const char *const states[UINT8_MAX + 1] = {
        ['R'] = "running", ['S'] = "sleeping", ['D'] = "in disk sleep",
        ['T'] = "stopped", ['t'] = "traced",   ['Z'] = "a zombie",
    };
    static const char label[] = "\nState:\t";
    char path[32], status[256] = "";

    snprintf(path, sizeof(path), "/proc/%u/status", pid);
    CLEANUP(close) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *line = fd >= 0 && read(fd, status, sizeof(status) - 1) > 0 ? strstr(status, label) : NULL;
    return line ? states[(uint8_t)line[strlen(label)]] ?: "" : "";
}

static void add_process_states(struct testimony *testimony, const Pb__GroupView *view)
{
    for (size_t i = 0; i < view->n_ranks; i++) {
        Pb__RankView *rank = view->ranks[i];
        struct known_process *known = &testimony->known[rank->pid % LENGTH(testimony->known)];
        if (!rank->present)
            continue;
        if (!known->state || known->pid != rank->pid)
            *known = (struct known_process){rank->pid, read_process_state(rank->pid)};
        rank->process = (char *)known->state;
    }
}

static bool make_room(struct testimony *testimony)
{
    if (testimony->message.n_groups < testimony->room)
        return true;
    Pb__GroupView **groups =
        reallocarray(testimony->message.groups, 2 * testimony->room + 1, sizeof(*groups));
    if (!groups)
        return false;
    testimony->message.groups = groups;
    testimony->room = 2 * testimony->room + 1;
    return true;
}

/* A NULL portrait is one that there was no memory for. */
static void add(struct testimony *testimony, struct portrait *portrait)
{
    if (portrait && testimony->bytes + portrait->bytes <= TESTIMONY_BYTES_MAX && make_room(testimony)) {
        testimony->bytes += portrait->bytes;
        testimony->message.groups[testimony->message.n_groups++] = &portrait->view;
    } else {
        testimony->message.cut = true;
    }
}

static void add_fresh(struct testimony *testimony, struct portrait *portrait)
{
    add(testimony, portrait);
    if (!portrait)
        return;
    DL_APPEND(testimony->fresh, portrait);
    if (testimony->question->inquiry->topic == PB__TOPIC__WHY)
        add_process_states(testimony, &portrait->view);
}

static void add_group(struct testimony *testimony, struct group *group)
{
    if (!testimony->message.cut)
        add_fresh(testimony, portrait_of_group(group, testimony->calls, CALLS_PER_GROUP));
    if (testimony->question->inquiry->topic == PB__TOPIC__ABORT)
        failure_abort(group, testimony->question->cause);
}

static void add_lobby(struct testimony *testimony, struct lobby *lobby)
{
    if (!testimony->message.cut)
        add_fresh(testimony, portrait_of_lobby(lobby));
    if (testimony->question->inquiry->topic == PB__TOPIC__ABORT)
        lobby_refuse_all(lobby, PB__STATUS__ABORTED, testimony->question->cause);
}

static void add_endings(struct testimony *testimony, const struct album *album)
{
    struct portrait *portrait = album->portraits;
    for (size_t seen = 0, added = 0; seen < album->count && added < ENDINGS_PER_USER; seen++) {
        portrait = portrait->prev; /* the first one's is the last */
        if (!inquiry_is_about(testimony->question->inquiry, album->uid, portrait->name))
            continue;
        portrait->view.ended_ms = (uint64_t)((clock_now() - portrait->taken) / MILLISECOND);
        portrait_show_calls(portrait, testimony->calls);
        add(testimony, portrait);
        added++;
    }
}

static void add_all(struct testimony *testimony, const struct status *status, struct archive *archive)
{
    const Pb__Inquiry *inquiry = testimony->question->inquiry;

    for (struct group *group = status->groups->by_generation; group; group = group->hh.next)
        if (inquiry_is_about(inquiry, group->formation->uid, group->formation->name))
            add_group(testimony, group);
    for (struct lobby *lobby = status->joins->lobbies; lobby; lobby = lobby->hh.next)
        if (lobby->joiners && inquiry_is_about(inquiry, (uint32_t)lobby->name.uid, lobby->name.text))
            add_lobby(testimony, lobby);

    archive_expire(archive);
    for (const struct album *album = archive->albums; album; album = album->next)
        add_endings(testimony, album);
}

void testimony_give(struct status *status, struct archive *archive, uint32_t node,
                    const Pb__Question *question)
{
    struct testimony testimony = {
        .question = question,
        .calls = question->inquiry->topic == PB__TOPIC__HISTORY ? question->inquiry->calls : 1,
        .message = PB__TESTIMONY__INIT,
    };
    testimony.message.id = question->id;

    struct group *group = group_by_generation(status->groups, question->generation);
    if (!question->generation)
        add_all(&testimony, status, archive);
    else if (group)
        add_group(&testimony, group);
    hearing_send(status, node, PB__HEARING__KIND_TESTIMONY, &testimony.message.base);

    struct portrait *portrait, *next;
    DL_FOREACH_SAFE(testimony.fresh, portrait, next)
        portrait_free(portrait);
    free(testimony.message.groups);
}
