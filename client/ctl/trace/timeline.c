/* Writes a recording in Chrome's trace format, which Perfetto reads. */
#include "client/ctl/trace/timeline.h"

#include "client/ctl/common/format.h"
#include "client/ctl/common/verb.h"
#include "proto/shm/collective.h"

/* The ranks' arrivals at one call: how many were recorded, and which was last. */
struct arrivals {
    uint64_t call;
    double last_arrival;
    uint32_t last_rank, ranks;
};

/* Times are whole nanoseconds by the asking node's clock. */
struct timeline {
    FILE *file;
    bool begun;
    uint32_t size;
    double origin;
    struct arrivals *arrivals; /* by call */
    size_t arrival_count;

    /* The row that is being written. */
    const struct recorded_node *node;
    size_t process, thread;
};

static double time_on(const struct recorded_node *node, int64_t time)
{
    return (double)(int64_t)((uint64_t)time - (uint64_t)node->clock_offset);
}

static int compare_calls(const void *left, const void *right)
{
    return ORDER(((const struct arrivals *)left)->call, ((const struct arrivals *)right)->call);
}

static void add_arrivals(struct timeline *timeline, const struct recorded_node *node,
                         const struct track *track)
{
    timeline->arrivals = must(reallocarray(timeline->arrivals, timeline->arrival_count + track->count + 1,
                                           sizeof(struct arrivals)));
    for (size_t i = 0; i < track->count; i++) {
        const double arrival = time_on(node, track->entries[i].began);
        timeline->origin = MIN(timeline->origin, arrival);
        if (track->rank != DAEMON_TRACK)
            timeline->arrivals[timeline->arrival_count++] =
                (struct arrivals){track->entries[i].call, arrival, track->rank, 1};
    }
}

static void merge_arrivals(struct timeline *timeline)
{
    struct arrivals *all = timeline->arrivals;
    size_t count = 0;
    if (timeline->arrival_count)
        qsort(all, timeline->arrival_count, sizeof(*all), compare_calls);
    for (size_t i = 0; i < timeline->arrival_count; i++) {
        if (!count || all[count - 1].call != all[i].call) {
            all[count++] = all[i];
            continue;
        }
        const uint32_t ranks = all[count - 1].ranks + 1;
        if (all[i].last_arrival > all[count - 1].last_arrival)
            all[count - 1] = all[i];
        all[count - 1].ranks = ranks;
    }
    timeline->arrival_count = count;
}

/* Takes ownership of `event`. */
static void write_event(struct timeline *timeline, const char *phase, const char *name, json_t *event)
{
    json_object_update_new(
        must(event), must(json_pack("{s:s, s:s, s:I, s:I}", "ph", phase, "name", name, "pid",
                                    (json_int_t)timeline->process, "tid", (json_int_t)timeline->thread)));
    fputs(timeline->begun ? ",\n" : "\n", timeline->file);
    json_dumpf(event, timeline->file, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
    timeline->begun = true;
}

/* Takes ownership of `value`. */
static void write_property(struct timeline *timeline, const char *property, const char *key, json_t *value)
{
    write_event(timeline, "M", property, json_pack("{s:{s:o}}", "args", key, value));
}

/* Takes ownership of `details`, which may be NULL. */
static void write_slice(struct timeline *timeline, const char *name, double from, double to, json_t *details)
{
    write_event(timeline, "X", name,
                json_pack("{s:f, s:f, s:o*}", "ts", (from - timeline->origin) / 1000, "dur",
                          (to - from) / 1000, "args", details));
}

/* Slices of a row must nest, so a call that was made while others were in flight begins where they end. */
static double write_rank_call(struct timeline *timeline, const Pb__Entry *entry, double earliest)
{
    const double arrival = time_on(timeline->node, entry->began), from = MAX(arrival, earliest);
    const double to = MAX(time_on(timeline->node, entry->ended), from);
    const struct arrivals *arrivals = bsearch(&(struct arrivals){.call = entry->call}, timeline->arrivals,
                                              timeline->arrival_count, sizeof(*arrivals), compare_calls);

    write_slice(timeline, collective_name(entry->collective), from, to,
                json_pack("{s:I, s:I}", "call", (json_int_t)entry->call, "bytes", (json_int_t)entry->bytes));
    if (arrivals->ranks == timeline->size) {
        const double complete = MIN(MAX(arrivals->last_arrival, from), to);
        if (complete > from)
            write_slice(timeline, "wait", from, complete,
                        json_pack("{s:I}", "for_rank", (json_int_t)arrivals->last_rank));
        write_slice(timeline, "transfer", complete, to, NULL);
    }
    write_event(timeline, "i", "arrival",
                json_pack("{s:f, s:s, s:{s:I}}", "ts", (arrival - timeline->origin) / 1000, "s", "t", "args",
                          "call", (json_int_t)entry->call));
    return to;
}

static double write_daemon_call(struct timeline *timeline, const Pb__Entry *entry, double earliest)
{
    const double from = MAX(time_on(timeline->node, entry->began), earliest);
    const double agreed = MAX(time_on(timeline->node, entry->agreed), from);
    const double to = MAX(time_on(timeline->node, entry->ended), agreed);

    write_slice(timeline, collective_name(entry->collective), from, to,
                json_pack("{s:I}", "call", (json_int_t)entry->call));
    if (agreed > from)
        write_slice(timeline, "agreement", from, agreed, NULL);
    write_slice(timeline, "transfer", agreed, to, NULL);
    return to;
}

static void write_track(struct timeline *timeline, const struct track *track)
{
    const bool of_daemon = track->rank == DAEMON_TRACK;
    double earliest = timeline->origin;

    write_property(timeline, "thread_name", "name",
                   of_daemon ? json_sprintf("colld (pid %u)", track->pid)
                             : json_sprintf("rank %u (pid %u)", track->rank, track->pid));
    for (size_t i = 0; i < track->count; i++)
        earliest = (of_daemon ? write_daemon_call : write_rank_call)(timeline, &track->entries[i], earliest);
}

/* Perfetto sorts rows by id, and needs thread ids to be unique across processes. */
static void write_node(struct timeline *timeline, const struct recording *recording, size_t index)
{
    const struct recorded_node *node = timeline->node = &recording->nodes[index];
    timeline->process = timeline->thread = index + 1;
    write_property(timeline, "process_name", "name", format_text(node->name));

    for (const struct track *track = node->tracks; track < node->tracks + node->track_count; track++) {
        timeline->thread =
            track->rank == DAEMON_TRACK ? timeline->process : recording->count + 1 + track->rank;
        write_track(timeline, track);
    }
}

void timeline_write(const struct recording *recording, const Pb__Finding *group, FILE *file)
{
    struct timeline timeline = {.file = file, .size = group->size, .origin = (double)INT64_MAX};
    for (const struct recorded_node *node = recording->nodes; node < recording->nodes + recording->count;
         node++)
        for (size_t i = 0; i < node->track_count; i++)
            add_arrivals(&timeline, node, &node->tracks[i]);
    merge_arrivals(&timeline);

    fputs("{\"traceEvents\": [", file);
    for (size_t i = 0; i < recording->count; i++)
        write_node(&timeline, recording, i);
    free(timeline.arrivals);

    json_auto_t *about = must(json_pack("{s:o, s:I}", "group", format_text(group->name), "clock_error_ns",
                                        (json_int_t)recording_measure(recording).clock_error));
    fputs("\n], \"displayTimeUnit\": \"ns\", \"otherData\": ", file);
    json_dumpf(about, file, 0);
    fputs("}\n", file);
}
