/* Checks colld.conf as the next daemon would read it, by asking colld. */
#include <errno.h>
#include <string.h>

#include "client/ctl/doctor/checks.h"
#include "client/ctl/verbs/program.h"

#define AS_ROOT "run this as root on the daemon's host"

/* From the output of --check-config. The caller frees it. */
static char *value_of(const char *settings, const char *key)
{
    char start[32];
    snprintf(start, sizeof(start), "\n%s = ", key);
    const char *line = strstr(settings, start), *value = line ? line + strlen(start) : "";
    const bool quoted = *value == '"';
    return must(strndup(value + quoted, strcspn(value + quoted, quoted ? "\"\n" : "\n")));
}

static void note_refusal(struct chart *chart, const char *advice, const struct printed *printed)
{
    /* Warnings may come before it. */
    const char *complaint = printed->errors;
    for (const char *end; (end = strchr(complaint, '\n')) && end[1];)
        complaint = end + 1;
    chart_note(chart, LEVEL_PROBLEM, advice, "%.*s", (int)strcspn(complaint, "\n"), complaint);
}

/* Making the rules takes this node's name and devices, and looks every node up. */
static void check_network(struct chart *chart, const struct patient *patient, const char *data_ports)
{
    CLEANUP(printed) struct printed rules = {0};
    const bool unguardable = strcmp(data_ports, "any") == 0;

    chart->check = "devices";
    if (unguardable && !patient->running)
        chart_note(chart, LEVEL_UNCHECKED, "start the daemon, which names a device that it lacks",
                   "with \"data_ports = any\" only the daemon can check them");
    chart->check = "firewall";
    if (unguardable)
        return chart_note(
            chart, LEVEL_WARNING, "for a second layer, give data_ports a range, such as 7471-7598",
            "with \"data_ports = any\" there can be no table, so the key alone guards the ports");

    chart->check = "devices";
    const int r = program_run_daemon("--firewall", patient->config, patient->name, patient->user, &rules);
    if (r < 0)
        return chart_note(chart, LEVEL_UNCHECKED, AS_ROOT, "cannot run colld: %s", strerror(-r));
    if (rules.status)
        return note_refusal(
            chart, "mend nodes or devices in colld.conf, or this host's addresses, as that says", &rules);
    if (!patient->running)
        chart_ok(chart, "this node is in the list and has its devices");

    chart->check = "firewall";
    if (*rules.errors)
        chart_note(chart, LEVEL_WARNING,
                   "add the node to /etc/hosts, list its address, or take it out of nodes", "%.*s",
                   (int)strcspn(rules.errors, "\n"), rules.errors);
    check_firewall(chart, rules.output, data_ports);
}

static void check_cluster(struct chart *chart, const struct patient *patient, const char *settings)
{
    CLEANUP(free) char *nodes = value_of(settings, "nodes");
    CLEANUP(free) char *key_file = value_of(settings, "key_file");
    CLEANUP(free) char *data_ports = value_of(settings, "data_ports");
    const char *file = patient->config ?: "colld.conf";

    if (!*nodes && patient->running && patient->running->nodes > 1)
        return chart_note(chart, LEVEL_UNCHECKED, AS_ROOT,
                          "%s lists no nodes here, so it is not the file that the daemon has read", file);
    if (!*nodes)
        return chart_ok(
            chart, "%s lists no nodes, so this one stands alone and needs no key, device or firewall", file);

    chart_ok(chart, "%s is valid", file);
    check_key(chart, key_file);
    check_network(chart, patient, data_ports);
}

void check_settings(struct chart *chart, const struct patient *patient)
{
    CLEANUP(printed) struct printed settings = {0};
    const int r = program_run_daemon("--check-config", patient->config, NULL, NULL, &settings);

    chart->check = "settings";
    if (r < 0)
        chart_note(chart, LEVEL_UNCHECKED, AS_ROOT, "cannot run colld: %s", strerror(-r));
    else if (settings.status && strstr(settings.errors, strerror(EACCES)))
        chart_note(chart, LEVEL_UNCHECKED, AS_ROOT, "user %u may not read %s", geteuid(),
                   patient->config ?: "colld.conf");
    else if (settings.status)
        note_refusal(chart, "mend the file: until then no daemon will start or reload", &settings);
    else
        check_cluster(chart, patient, settings.output);
}
