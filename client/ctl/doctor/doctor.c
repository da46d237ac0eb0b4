/* collctl doctor: asks the daemon, if there is one, and runs the checks. */
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/doctor/checks.h"

static void check_silence(struct chart *chart, enum outcome outcome, const struct answer *answer)
{
    if (answer->absent)
        chart_note(
            chart, LEVEL_PROBLEM,
            "run \"systemctl start colld\", or name another socket with COLLD_SOCKET; if it will not start, see below and \"journalctl -u colld\"",
            access(answer->socket, F_OK) == 0 ? "nothing listens at %s, though the file is there"
                                              : "there is no socket at %s",
            answer->socket);
    else if (outcome == OUTCOME_DENIED)
        chart_note(
            chart, LEVEL_PROBLEM,
            "open the socket and its directories to this user; \"namei -l\" on its path shows their modes",
            "user %u may not connect to %s", geteuid(), answer->socket);
    else
        chart_note(chart, LEVEL_PROBLEM, "read \"journalctl -u colld\", then run \"systemctl restart colld\"",
                   "%s", answer->error);

    chart->check = "limits";
    chart_note(chart, LEVEL_UNCHECKED, "run this again once the daemon answers",
               "only the daemon knows its limits");
    chart->check = "peers";
    chart_note(chart, LEVEL_UNCHECKED, "run this again once the daemon answers",
               "only the daemon may call its peers");
}

static void check_socket(struct chart *chart, const char *path, const Pb__DaemonInfo *status)
{
    struct stat file;
    chart_ok(chart, "colld %s (pid %u, node %s) answers at %s", status->version, status->pid, status->node,
             path);
    if (stat(path, &file) == 0 && !(file.st_mode & S_IWOTH))
        chart_note(chart, LEVEL_WARNING, "unless that is meant, set SocketMode=0666 in colld.socket",
                   "the socket has mode %o, so not every user can connect", file.st_mode & ACCESSPERMS);
    if (strcmp(status->version, COLLD_VERSION) != 0)
        chart_note(chart, LEVEL_WARNING, "once the node's jobs have ended, run \"systemctl restart colld\"",
                   "the daemon is release %s, and collctl " COLLD_VERSION, status->version);
}

static void check_running(struct chart *chart, const struct options *options, const struct nodes *nodes,
                          const struct answer *answer)
{
    const Pb__Checkup *checkup = answer->reply->checkup;
    char user[16];
    snprintf(user, sizeof(user), "%u", checkup->uid);

    check_socket(chart, answer->socket, nodes->status);
    chart->check = "metrics";
    if (*checkup->metrics_error)
        chart_note(
            chart, LEVEL_PROBLEM,
            "free the port (\"ss -ltnp\" shows who has it) or change listen in [metrics], then restart the daemon",
            "%s", checkup->metrics_error);
    check_limits(chart, checkup);
    check_devices(chart, checkup);
    check_peers(chart, nodes);

    chart->check = "settings";
    if (!options->config && chdir(checkup->directory) < 0)
        return chart_note(chart, LEVEL_UNCHECKED, "run this as root on the daemon's host",
                          "cannot enter the daemon's directory, %s: %m", checkup->directory);
    check_settings(chart, &(struct patient){options->config
                                                ?: *checkup->config ? checkup->config
                                                                    : NULL,
                                            options->name ?: nodes->status->node, user, nodes->status});
}

enum outcome verb_doctor(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    CLEANUP(nodes) struct nodes nodes = {0};
    const enum outcome outcome =
        nodes_ask(&nodes, options->socket, false, &answer)
            ?: ask_further(options->socket, request_of(PB__REQUEST__KIND_CHECKUP), ASK_PATIENCE, &answer);
    if (outcome == OUTCOME_USAGE)
        return fail(outcome, "%s", answer.error);

    struct chart chart = {.findings = options->json ? must(json_array()) : NULL, .check = "socket"};
    if (outcome) {
        check_silence(&chart, outcome, &answer);
        check_settings(&chart, &(struct patient){.config = options->config, .name = options->name});
    } else {
        check_running(&chart, options, &nodes, &answer);
    }
    chart_conclude(&chart);
    return outcome ?: chart.counts[LEVEL_PROBLEM] ? OUTCOME_FAILED : OUTCOME_OK;
}
