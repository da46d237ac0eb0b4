/* This node's answer to a question. */
#include "daemon/diagnosis/testimony.h"

#include <fcntl.h>
#include <utlist.h>

#include "daemon/control/answers.h"
#include "daemon/diagnosis/hearing.h"
#include "daemon/diagnosis/tracks.h"
#include "daemon/group/failure.h"

#define TESTIMONY_BYTES_MAX (16 * MIB) /* of portraits; the message is a fraction of that */
#define CALLS_PER_GROUP 32768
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

static bool is_wanted(const Pb__Inquiry *inquiry, uint32_t uid, const char *name)
{
    return (!inquiry->owner_case || inquiry->uid == uid) &&
           (!*inquiry->name || strcmp(inquiry->name, name) == 0);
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
        if (!is_wanted(testimony->question->inquiry, album->uid, portrait->name))
            continue;
        portrait->view.ended_ms = (uint64_t)((clock_now() - portrait->taken) / MILLISECOND);
        portrait_show_calls(portrait, testimony->calls);
        add(testimony, portrait);
        added++;
    }
}

static void add_all(struct testimony *testimony, const struct daemon *daemon, struct archive *archive)
{
    const Pb__Inquiry *inquiry = testimony->question->inquiry;

    for (struct group *group = daemon->groups; group; group = group->hh.next)
        if (is_wanted(inquiry, group->formation->uid, group->formation->name))
            add_group(testimony, group);
    for (struct lobby *lobby = daemon->lobbies; lobby; lobby = lobby->hh.next)
        if (lobby->joiners && is_wanted(inquiry, (uint32_t)lobby->name.uid, lobby->name.text))
            add_lobby(testimony, lobby);

    archive_expire(archive);
    for (const struct album *album = archive->albums; album; album = album->next)
        add_endings(testimony, album);
}

static void give_own_view(const struct daemon *daemon, uint32_t node, const Pb__Question *question,
                          int64_t heard)
{
    const Pb__Inquiry *inquiry = question->inquiry;
    const struct group *group = group_by_generation(daemon, inquiry->generation);
    const Pb__DaemonInfo info = describe_daemon(daemon);
    Pb__Testimony testimony = PB__TESTIMONY__INIT;
    Pb__NodeView view = PB__NODE_VIEW__INIT;
    CLEANUP(tracks) struct tracks tracks = {0};

    if (inquiry->topic == PB__TOPIC__TRACE && group &&
        is_wanted(inquiry, group->formation->uid, group->formation->name))
        testimony.cut = tracks_read(&tracks, group, inquiry->after, CALLS_PER_GROUP) < 0;
    view.node = info.node;
    view.version = info.version;
    view.ucx_version = info.ucx_version;
    view.uptime_ms = info.uptime_ms;
    view.all_groups = info.groups;
    view.clients = info.clients;
    view.tracks = tracks.listed;
    view.n_tracks = tracks.count;
    view.heard = heard;
    view.answered = clock_now();
    testimony.id = question->id;
    testimony.node = &view;
    hearing_send(daemon, node, PB__HEARING__KIND_TESTIMONY, &testimony.base);
}

void testimony_give(struct daemon *daemon, struct archive *archive, uint32_t node,
                    const Pb__Question *question, int64_t heard)
{
    if (question->inquiry->topic == PB__TOPIC__NODES || question->inquiry->topic == PB__TOPIC__TRACE)
        return give_own_view(daemon, node, question, heard);

    struct testimony testimony = {
        .question = question,
        .calls = question->inquiry->topic == PB__TOPIC__HISTORY ? question->inquiry->calls : 1,
        .message = PB__TESTIMONY__INIT,
    };
    testimony.message.id = question->id;

    struct group *group = group_by_generation(daemon, question->generation);
    if (!question->generation)
        add_all(&testimony, daemon, archive);
    else if (group)
        add_group(&testimony, group);
    hearing_send(daemon, node, PB__HEARING__KIND_TESTIMONY, &testimony.message.base);

    struct portrait *portrait, *next;
    DL_FOREACH_SAFE(testimony.fresh, portrait, next)
        portrait_free(portrait);
    free(testimony.message.groups);
}
