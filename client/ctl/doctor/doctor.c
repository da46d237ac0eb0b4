/* collctl doctor: asks the daemon, if there is one, and runs the checks. */
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/doctor/checks.h"

static void report_no_daemon(struct results *results, enum exit_code code, const struct answer *answer)
{
    if (answer->absent)
        results_problem(
            results,
            "run \"systemctl start colld\", or name another socket with COLLD_SOCKET; if it will not start, see below and \"journalctl -u colld\"",
            access(answer->socket, F_OK) == 0 ? "nothing listens at %s, though the file is there"
                                              : "there is no socket at %s",
            answer->socket);
    else if (code == EXIT_DENIED)
        results_problem(
            results,
            "open the socket and its directories to this user; \"namei -l\" on its path shows their modes",
            "user %u may not connect to %s", geteuid(), answer->socket);
    else
        results_problem(results, "read \"journalctl -u colld\", then run \"systemctl restart colld\"", "%s",
                        answer->error);

    results->check = "limits";
    results_unchecked(results, "run this again once the daemon answers", "only the daemon knows its limits");
    results->check = "peers";
    results_unchecked(results, "run this again once the daemon answers",
                      "only the daemon may call its peers");
}

static void check_socket(struct results *results, const char *path, const Pb__DaemonInfo *status)
{
    struct stat file;
    results_ok(results, "colld %s (pid %u, node %s) answers at %s", status->version, status->pid,
               status->node, path);
    if (stat(path, &file) == 0 && !(file.st_mode & S_IWOTH))
        results_warning(results, "unless that is meant, set SocketMode=0666 in colld.socket",
                        "the socket has mode %o, so not every user can connect", file.st_mode & ACCESSPERMS);
    if (strcmp(status->version, COLLD_VERSION) != 0)
        results_warning(results, "once the node's jobs have ended, run \"systemctl restart colld\"",
                        "the daemon is release %s, and collctl " COLLD_VERSION, status->version);
}

/* Returns false if it has reported the daemon's own file as invalid. */
static bool check_files(struct results *results, const struct options *options, const Pb__DaemonInfo *status,
                        const Pb__Health *health)
{
    char user[16];
    snprintf(user, sizeof(user), "%u", health->uid);

    results->check = "settings";
    if (!options->config && chdir(health->directory) < 0) {
        results_unchecked(results, "run this as root on the daemon's host",
                          "cannot enter the daemon's directory, %s: %m", health->directory);
        return true;
    }
    const char *config = options->config ?: *health->config ? health->config : NULL;
    return check_settings(results, &(struct target){config, options->name ?: status->node, user, status}) ||
           options->config;
}

static void check_running(struct results *results, const struct options *options, const struct nodes *nodes,
                          const struct answer *answer)
{
    const Pb__Health *health = answer->reply->health;

    check_socket(results, answer->socket, nodes->status);
    check_executable(results, health);
    results->check = "metrics";
    if (*health->metrics_error)
        results_problem(
            results,
            "free the port (\"ss -ltnp\" shows who has it) or change listen in [metrics], then restart the daemon",
            "%s", health->metrics_error);
    check_limits(results, health);
    check_devices(results, health);
    check_rdma(results, health, nodes->peers);
    check_peers(results, nodes);
    check_unlisted_callers(results, health);
    check_recovery(results, health);
    if (check_files(results, options, nodes->status, health))
        check_pending_changes(results, health->pending);
}

enum exit_code verb_doctor(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    CLEANUP(nodes) struct nodes nodes = {0};
    const enum exit_code code =
        nodes_ask(&nodes, options->socket, false, &answer)
            ?: rpc_call(options->socket, request_of(PB__REQUEST__KIND_HEALTH), ASK_TIMEOUT, &answer);
    if (code == EXIT_USAGE)
        return fail(code, "%s", answer.error);

    struct results results = {.findings = options->json ? must(json_array()) : NULL, .check = "socket"};
    if (code) {
        report_no_daemon(&results, code, &answer);
        check_settings(&results, &(struct target){.config = options->config, .name = options->name});
        results.check = "rdma";
        results_unchecked(&results, "if it has refused to start, \"journalctl -u colld\" says why",
                          "only a running daemon can tell whether RDMA works");
    } else {
        check_running(&results, options, &nodes, &answer);
    }
    results_print(&results);
    return code ?: results.counts[LEVEL_PROBLEM] ? EXIT_FAILED : EXIT_OK;
}
