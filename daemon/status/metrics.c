/* The daemon's metrics. */
#include "daemon/status/metrics.h"

#include "daemon/status/exposition.h"
#include "daemon/status/user_stats.h"

static const char *const causes[STATUS_COUNT] = {
    [PB__STATUS__OK] = "left",           [PB__STATUS__PENDING] = "pending",
    [PB__STATUS__ARGUMENT] = "argument", [PB__STATUS__NO_DAEMON] = "no_daemon",
    [PB__STATUS__MISMATCH] = "mismatch", [PB__STATUS__RANK_LOST] = "rank_lost",
    [PB__STATUS__TIMEOUT] = "timeout",   [PB__STATUS__ABORTED] = "aborted",
    [PB__STATUS__LIMIT] = "limit",       [PB__STATUS__DENIED] = "denied",
    [PB__STATUS__SYSTEM] = "system",
};

static double in_seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / SECOND;
}

static void expose_by_collective(struct exposition *out, const struct user_stat *user, const char *uid,
                                 const uint64_t *counts)
{
    for (unsigned i = 0; i < TOTAL_KINDS; i++) {
        const char *name = i == TOTAL_SENDS ? "send" : i == TOTAL_RECEIVES ? "recv" : collective_name(i);
        if (user->totals.calls[i])
            expose(out, LABELS("uid", uid, "collective", name), (double)counts[i]);
    }
}

static void expose_calls(struct exposition *out, const struct user_stat *user, const char *uid)
{
    expose_by_collective(out, user, uid, user->totals.calls);
}

static void expose_bytes(struct exposition *out, const struct user_stat *user, const char *uid)
{
    expose_by_collective(out, user, uid, user->totals.bytes);
}

static void expose_latency(struct exposition *out, const struct user_stat *user, const char *uid)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < LATENCY_BUCKETS; i++) {
        char bound[24] = "+Inf";
        if (i + 1 < LATENCY_BUCKETS)
            snprintf(bound, sizeof(bound), "%.9g", in_seconds((uint64_t)latency_bound(i)));
        count += user->totals.latencies[i];
        expose_part(out, "_bucket", LABELS("uid", uid, "le", bound), (double)count);
    }
    expose_part(out, "_sum", LABELS("uid", uid), in_seconds(user->totals.latency_sum));
    expose_part(out, "_count", LABELS("uid", uid), (double)count);
}

static void expose_lateness(struct exposition *out, const struct user_stat *user, const char *uid)
{
    expose(out, LABELS("uid", uid), in_seconds(user->totals.lateness));
}

/* Writes zero counts too, because an alert cannot detect a rise in a series that did not exist before. */
static void expose_by_cause(struct exposition *out, const char *uid, const uint64_t *counts)
{
    for (unsigned i = PB__STATUS__ARGUMENT; i < STATUS_COUNT; i++)
        expose(out, LABELS("uid", uid, "cause", causes[i]), (double)counts[i]);
}

static void expose_failures(struct exposition *out, const struct user_stat *user, const char *uid)
{
    expose_by_cause(out, uid, user->totals.failures);
}

static void expose_join_failures(struct exposition *out, const struct user_stat *user, const char *uid)
{
    expose_by_cause(out, uid, user->join_failures);
}

static void expose_endings(struct exposition *out, const struct user_stat *user, const char *uid)
{
    expose(out, LABELS("uid", uid, "cause", causes[PB__STATUS__OK]), (double)user->endings[PB__STATUS__OK]);
    expose_by_cause(out, uid, user->endings);
}

static void expose_groups(struct exposition *out, const struct user_stat *user, const char *uid)
{
    for (size_t i = 0; i < GROUP_STATES; i++)
        expose(out, LABELS("uid", uid, "state", group_states[i]), (double)user->groups[i]);
}

static void expose_clients(struct exposition *out, const struct user_stat *user, const char *uid)
{
    expose(out, LABELS("uid", uid), (double)user->clients);
}

static void expose_use(struct exposition *out, const struct user_stat *user, const char *uid)
{
    for (size_t i = 0; user->account && i < RESOURCE_COUNT; i++)
        expose(out, LABELS("uid", uid, "resource", resource_names[i]), (double)user->account->used[i]);
}

static void expose_limits(struct exposition *out, const struct user_stat *user, const char *uid)
{
    for (size_t i = 0; user->account && i < RESOURCE_COUNT; i++)
        expose(out, LABELS("uid", uid, "resource", resource_names[i]), (double)user->account->limits[i]);
}

static const struct family_by_user {
    const char *name, *type;
    void (*expose)(struct exposition *out, const struct user_stat *user_stat, const char *uid);
    const char *help;
} families[] = {
    {"colld_calls_total", "counter", expose_calls,
     "Calls that ranks here have finished, once for each rank."},
    {"colld_call_bytes_total", "counter", expose_bytes, "Bytes in the larger buffer of each of those calls."},
    {"colld_call_duration_seconds", "histogram", expose_latency,
     "From a rank's making a call to its seeing the end; sampled past 4,000 calls a second."},
    {"colld_lateness_seconds_total", "counter", expose_lateness,
     "By which ranks here have made calls after the first rank of their group."},
    {"colld_call_failures_total", "counter", expose_failures,
     "Errors that calls have returned to ranks here."},
    {"colld_join_failures_total", "counter", expose_join_failures,
     "Joins, splits and shrinks that were refused or timed out, once for each rank here."},
    {"colld_groups_ended_total", "counter", expose_endings,
     "Groups that have no ranks here any more, by what ended them."},
    {"colld_groups", "gauge", expose_groups, "Groups that have ranks here."},
    {"colld_clients", "gauge", expose_clients, "Processes that use libcolld."},
    {"colld_resource_used", "gauge", expose_use, "What a user holds here; memory is in bytes."},
    {"colld_resource_limit", "gauge", expose_limits, "What a user may hold here."},
};

static void expose_family_by_user(struct exposition *out, const struct family_by_user *family,
                                  const struct user_stats *stats, const struct client *asker)
{
    expose_family(out, family->name, family->type, family->help);
    for (const struct user_stat *user = stats->each; user < stats->each + stats->count; user++) {
        char uid[16] = "other";
        if (user->account)
            snprintf(uid, sizeof(uid), "%u", user->account->uid);
        if (!asker || asker->is_admin || asker->account == user->account)
            family->expose(out, user, uid);
    }
}

static void expose_daemon(struct exposition *out, const struct status *status)
{
    const Pb__DaemonInfo info = describe_daemon(status);
    const struct node_table *table = status->runtime->node_table;
    uint32_t peers[PEER_STATES] = {0};

    expose_family(out, "colld_build_info", "gauge", "The releases that the daemon runs.");
    expose(out, LABELS("version", info.version, "ucx_version", info.ucx_version), 1);
    expose_family(out, "colld_uptime_seconds", "gauge", "Since the daemon started.");
    expose(out, NULL, (double)info.uptime_ms / 1000);

    for (uint32_t node = 0; node < node_table_count(table); node++)
        peers[peers_state(status->runtime->peers, node)] +=
            node != table->self.node && node_table_lists(table, node);
    expose_family(out, "colld_peers", "gauge", "The other configured nodes.");
    for (size_t i = 0; i < PEER_STATES; i++)
        expose(out, LABELS("state", peer_states[i]), peers[i]);
    expose_family(out, "colld_data_links", "gauge", "Open endpoints of the data threads.");
    expose(out, NULL, (double)status->link_stats.count);
}

static void expose_recovery(struct exposition *out, const struct status *status)
{
    const struct resume_stats *resumes = &status->groups->resumes;
    uint32_t unreached[RAILS_MAX] = {0};

    expose_family(out, "colld_resumes_total", "counter",
                  "Times that groups here have gone on after a pause.");
    for (enum resume_cause cause = 0; cause < RESUME_CAUSES; cause++)
        expose(out, LABELS("cause", resume_cause_names[cause]), (double)resumes->counts[cause]);
    expose_family(out, "colld_paused_seconds_total", "counter",
                  "For which this daemon has held those groups.");
    expose(out, NULL, in_seconds((uint64_t)resumes->paused));

    for (const struct dead_rail *dead = status->dead_rails; dead; dead = dead->next)
        unreached[dead->rail]++;
    expose_family(out, "colld_dead_rails", "gauge",
                  "Nodes that a device does not reach, although another does.");
    for (uint32_t rail = 0; rail < RAILS_MAX; rail++)
        if (*runtime_rail_name(status->runtime, rail))
            expose(out, LABELS("device", runtime_rail_name(status->runtime, rail)), unreached[rail]);
}

static void expose_rdma(struct exposition *out, const struct rdma_ports *ports)
{
    const struct pinning_stats pinning = memory_pinning_stats();

    expose_family(out, "colld_rdma_ports", "gauge", "RDMA ports that the daemon has opened.");
    expose(out, NULL, rdma_ports_count(ports));
    expose_family(out, "colld_rdma_registered_bytes", "gauge", "Memory that is registered for jobs.");
    expose(out, NULL, (double)pinning.bytes);
    expose_family(out, "colld_rdma_registrations_total", "counter",
                  "Times that memory has been registered for jobs.");
    expose(out, NULL, (double)pinning.registrations);
    expose_family(out, "colld_rdma_refused_registrations_total", "counter",
                  "Times that data was copied, since its memory could not be registered.");
    expose(out, NULL, (double)pinning.refusals);
}

/* Returns the metrics that `asker` may see, or all if it is NULL. Also fills `json`, unless that is NULL. */
static char *render(struct status *status, const struct client *asker, json_t *json)
{
    CLEANUP(free) struct user_stats *stats = user_stats_read(status);
    CLEANUP(free) char *text = NULL;
    size_t size;
    struct exposition out = {.text = stats ? open_memstream(&text, &size) : NULL, .json = json};
    if (!out.text)
        return NULL;

    expose_daemon(&out, status);
    expose_recovery(&out, status);
    expose_rdma(&out, &status->runtime->rdma_ports);
    for (size_t i = 0; i < LENGTH(families); i++)
        expose_family_by_user(&out, &families[i], stats, asker);
    return fclose(out.text) != 0 || out.failed ? NULL : TAKE(text);
}

char *metrics_text(struct status *status)
{
    return render(status, NULL, NULL);
}

void answer_metrics(struct status *status, struct client *client, const Pb__Request *request)
{
    json_auto_t *object = json_object();
    CLEANUP(free) char *text = render(status, client, object);
    CLEANUP(free) char *json = json_dumps(object, JSON_REAL_PRECISION(15));
    if (!text || !json)
        return client_refuse_for_memory(client, request->id);

    Pb__Metrics metrics = {PB_BASE(metrics), .text = text, .json = json};
    client_reply(client, request->id, REPLY(METRICS, .metrics = &metrics), -1);
}
