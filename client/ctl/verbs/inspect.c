/* The verbs that ask the daemon and show its answer. */
#include "client/ctl/common/nodes.h"
#include "client/ctl/common/terminal.h"

#define RETRY_MICROSECONDS 20000

static const struct column status_columns[] = {
    {"node", "Node", .format = FORMAT_TEXT},
    {"version", "Version", .format = FORMAT_TEXT},
    {"ucx_version", "UCX version", .format = FORMAT_TEXT},
    {"pid", "PID", .format = FORMAT_NUMBER},
    {"uptime_ms", "Uptime", .format = FORMAT_MILLISECONDS},
    {"lending", "Lending", .format = FORMAT_YES_NO},
    {"nodes", "Nodes", .format = FORMAT_NUMBER},
    {"peers_connected", "Peers connected", .format = FORMAT_NUMBER},
    {"peers_unreachable", "Peers unreachable", .format = FORMAT_NUMBER},
    {"groups", "Groups", .format = FORMAT_NUMBER},
    {"clients", "Clients", .format = FORMAT_NUMBER},
    {"resumes", "Resumes", .format = FORMAT_NUMBER},
    {"dead_rails", "Dead rails", .format = FORMAT_NUMBER},
    {"saved_version", NULL, FORMAT_NUMBER, ZERO_ABSENT},
    {"board_version", NULL, FORMAT_NUMBER, ZERO_ABSENT},
    {"socket_version", NULL, FORMAT_NUMBER, ZERO_ABSENT},
    {"peer_version", NULL, FORMAT_NUMBER, ZERO_ABSENT},
    {0},
};

static const struct column node_columns[] = {
    {"node", "NODE", .format = FORMAT_TEXT},
    {"state", "STATE", .format = FORMAT_STATE},
    {"version", "VERSION", .format = FORMAT_TEXT},
    {"ucx_version", "UCX", .format = FORMAT_TEXT},
    {"uptime_ms", "UPTIME", .format = FORMAT_MILLISECONDS},
    {"all_groups", "GROUPS", .format = FORMAT_NUMBER},
    {"clients", "CLIENTS", .format = FORMAT_NUMBER},
    {"round_trip_ns", "ROUND-TRIP", FORMAT_NANOSECONDS, ZERO_ABSENT},
    {"error", "ERROR", FORMAT_TEXT, ZERO_BLANK},
    {0},
};

static const struct column group_columns[] = {
    {"name", "NAME", .format = FORMAT_TEXT},
    {"uid", "USER", .format = FORMAT_USER},
    {"generation", "GENERATION", .format = FORMAT_ID},
    {"state", "STATE", .format = FORMAT_STATE},
    {"size", "SIZE", .format = FORMAT_NUMBER},
    {"nodes", "NODES", .format = FORMAT_NUMBER},
    {"ranks", "RANKS", .format = FORMAT_RANGES},
    {"calls", "CALLS", .format = FORMAT_NUMBER},
    {"age_ms", "AGE", .format = FORMAT_MILLISECONDS},
    {"cause", "CAUSE", .format = FORMAT_TEXT},
    {0},
};

static const struct column client_columns[] = {
    {"pid", "PID", .format = FORMAT_NUMBER},
    {"uid", "USER", .format = FORMAT_USER},
    {"groups", "GROUPS", .format = FORMAT_NUMBER},
    {"regions", "REGIONS", .format = FORMAT_NUMBER},
    {"region_bytes", "MEMORY", .format = FORMAT_BYTES},
    {"command", "COMMAND", .format = FORMAT_TEXT},
    {0},
};

static void show_status(const struct options *options, const struct nodes *nodes)
{
    const struct row own = {&nodes->status->base, NULL};
    if (options->json) {
        json_t *object = report_object(status_columns, own);
        json_object_set_new(object, "cluster",
                            options->local ? json_null()
                                           : report_objects(node_columns, nodes->rows, nodes->count));
        return report_json(object);
    }
    report_record(status_columns, own);
    if (!options->local && nodes->count > 1) {
        putchar('\n');
        report_rows(node_columns, nodes->rows, nodes->count, "nodes");
    }
}

enum exit_code verb_status(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    CLEANUP(nodes) struct nodes nodes = {0};
    const enum exit_code code = nodes_ask(&nodes, options->socket, options->local, &answer);
    if (code)
        return fail(code, "%s", answer.error);

    const Pb__DaemonInfo *status = nodes.status;
    show_status(options, &nodes);
    fflush(stdout);
    if (status->peers_unreachable)
        return fail(
            EXIT_FAILED,
            "%u of %u peers cannot be reached: \"collctl peers\" says why, and \"collctl doctor\" what to do",
            status->peers_unreachable, status->nodes - 1);
    return EXIT_OK;
}

static enum exit_code list(const struct options *options, Pb__Request__KindCase kind,
                           const struct column *columns)
{
    CLEANUP(answer) struct answer answer = {0};
    const enum exit_code code = rpc_get(options->socket, kind, ASK_TIMEOUT, &answer);
    if (code)
        return fail(code, "%s", answer.error);

    /* All the list replies are members of one union. */
    report_list(columns, &answer.reply->groups->base, options->json);
    return EXIT_OK;
}

enum exit_code verb_groups(const struct options *options)
{
    return list(options, PB__REQUEST__KIND_GROUPS, group_columns);
}

enum exit_code verb_clients(const struct options *options)
{
    return list(options, PB__REQUEST__KIND_CLIENTS, client_columns);
}

enum exit_code verb_metrics(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    const enum exit_code code = rpc_get(options->socket, PB__REQUEST__KIND_METRICS, ASK_TIMEOUT, &answer);
    if (code)
        return fail(code, "%s", answer.error);

    if (options->json)
        puts(answer.reply->metrics->json);
    else
        fputs(answer.reply->metrics->text, stdout);
    return EXIT_OK;
}

enum exit_code verb_wait_ready(const struct options *options)
{
    const int64_t deadline = clock_now() + options->timeout;
    CLEANUP(answer) struct answer answer = {0};
    enum exit_code code;
    for (;;) {
        /* Even with no time left, a running daemon gets a second to reply. */
        const int64_t timeout = MAX(deadline - clock_now(), SECOND);
        code = rpc_get(options->socket, PB__REQUEST__KIND_STATUS, timeout, &answer);
        if (code != EXIT_NO_DAEMON || clock_now() >= deadline)
            break;
        progress_show("waiting for the daemon: %.0f s left", (double)(deadline - clock_now()) / SECOND);
        usleep(RETRY_MICROSECONDS);
    }
    progress_clear();
    if (code)
        return fail(code, "%s", answer.error);
    if (options->json)
        report_json(report_object(status_columns, (struct row){&answer.reply->status->base, NULL}));
    return EXIT_OK;
}
