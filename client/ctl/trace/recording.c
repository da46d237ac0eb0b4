/* Accumulates one group's calls, read from its nodes' trace rings over several inquiries. */
#include "client/ctl/trace/recording.h"

#include <string.h>

#include "client/ctl/common/verb.h"

void recording_cleanup(struct recording *recording)
{
    for (struct recorded_node *node = recording->nodes; node < recording->nodes + recording->count; node++) {
        for (size_t i = 0; i < node->track_count; i++)
            free(node->tracks[i].entries);
        free(node->tracks);
        free(node->name);
    }
    free(recording->nodes);
}

/* Skips what the node's trace rings already hold, since that may be from an earlier trace. */
static void open_tracks(struct recorded_node *node, const Pb__NodeView *view)
{
    uint64_t retired = 0;
    node->tracks = must(calloc(view->n_tracks, sizeof(*node->tracks)));
    node->track_count = view->n_tracks;
    for (size_t i = 0; i < view->n_tracks; i++) {
        const Pb__Track *reported = view->tracks[i];
        retired = MAX(retired, reported->retired);
        node->tracks[i] = (struct track){.rank = reported->writer_case ? reported->rank : DAEMON_TRACK,
                                         .pid = reported->pid,
                                         .last_call = reported->writer_case ? reported->retired : retired};
    }
}

static struct recorded_node *node_for(struct recording *recording, const Pb__NodeView *view)
{
    for (size_t i = 0; i < recording->count; i++)
        if (strcmp(recording->nodes[i].name, view->node) == 0)
            return &recording->nodes[i];

    recording->nodes = must(reallocarray(recording->nodes, recording->count + 1, sizeof(*recording->nodes)));
    struct recorded_node *node = &recording->nodes[recording->count++];
    *node = (struct recorded_node){.name = must(strdup(view->node)), .round_trip = UINT64_MAX};
    open_tracks(node, view);
    return node;
}

static void extend(struct track *track, const Pb__Track *reported, size_t calls_max)
{
    track->entries =
        must(reallocarray(track->entries, track->count + reported->n_entries + 1, sizeof(*track->entries)));
    for (size_t i = 0; i < reported->n_entries && track->count < calls_max; i++) {
        if (reported->entries[i]->call <= track->last_call)
            continue;
        track->entries[track->count++] = *reported->entries[i];
        track->last_call = reported->entries[i]->call;
    }
    track->last_call = MAX(track->last_call, reported->retired);
}

/* Returns the last call that all ranks have reached, including ranks whose node did not answer this time. */
static uint64_t last_common_call(const struct recording *recording)
{
    uint64_t call = UINT64_MAX;
    for (const struct recorded_node *node = recording->nodes; node < recording->nodes + recording->count;
         node++)
        for (const struct track *track = node->tracks; track < node->tracks + node->track_count; track++)
            call = track->rank == DAEMON_TRACK ? call : MIN(call, track->last_call);
    return call;
}

bool recording_add(struct recording *recording, const Pb__Findings *findings)
{
    bool found = false;
    for (size_t i = 0; i < findings->n_nodes; i++) {
        const Pb__NodeView *view = findings->nodes[i];
        if (!view->n_tracks)
            continue;
        found = true;

        struct recorded_node *node = node_for(recording, view);
        if (view->round_trip_ns <= node->round_trip) {
            node->round_trip = view->round_trip_ns;
            node->clock_offset = view->clock_offset_ns;
        }
        for (size_t track = 0; track < MIN(node->track_count, view->n_tracks); track++)
            extend(&node->tracks[track], view->tracks[track], recording->calls_max);
    }
    recording->after = last_common_call(recording);
    return found;
}

static void cover(struct coverage *coverage, const struct track *track)
{
    coverage->fewest = coverage->ranks++ ? MIN(coverage->fewest, track->count) : track->count;
    coverage->most = MAX(coverage->most, track->count);
    if (track->count)
        coverage->missed = MAX(coverage->missed, track->entries[track->count - 1].call -
                                                     track->entries[0].call + 1 - track->count);
}

struct coverage recording_measure(const struct recording *recording)
{
    struct coverage coverage = {0};
    for (const struct recorded_node *node = recording->nodes; node < recording->nodes + recording->count;
         node++) {
        coverage.clock_error = MAX(coverage.clock_error, recording->count > 1 ? node->round_trip / 2 : 0);
        for (size_t i = 0; i < node->track_count; i++)
            if (node->tracks[i].rank != DAEMON_TRACK)
                cover(&coverage, &node->tracks[i]);
    }
    return coverage;
}
