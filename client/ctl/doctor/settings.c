/* Checks colld.conf as the next daemon would read it, by asking colld. */
#include <errno.h>
#include <string.h>

#include "client/ctl/doctor/checks.h"
#include "client/ctl/verbs/program.h"

#define AS_ROOT "run this as root on the daemon's host"

/* Returns a key's value from the output of --check-config. The caller frees it. */
static char *value_of(const char *settings, const char *key)
{
    char start[32];
    snprintf(start, sizeof(start), "\n%s = ", key);
    const char *line = strstr(settings, start), *value = line ? line + strlen(start) : "";
    const bool quoted = *value == '"';
    return must(strndup(value + quoted, strcspn(value + quoted, quoted ? "\"\n" : "\n")));
}

static void note_refusal(struct results *results, const char *advice, const struct captured *captured)
{
    /* The error is the last line. Warnings may come before it. */
    const char *complaint = captured->errors;
    for (const char *end; (end = strchr(complaint, '\n')) && end[1];)
        complaint = end + 1;
    results_problem(results, advice, "%.*s", (int)strcspn(complaint, "\n"), complaint);
}

/* "colld --firewall" needs this node's name and devices, and resolves every node. So running it checks
 * those too. */
static void check_network(struct results *results, const struct target *target, const char *data_ports)
{
    CLEANUP(captured) struct captured rules = {0};
    const bool unguardable = strcmp(data_ports, "any") == 0;

    results->check = "devices";
    if (unguardable && !target->running)
        results_unchecked(results, "start the daemon, which names a device that it lacks",
                          "with \"data_ports = any\" only the daemon can check them");
    results->check = "firewall";
    if (unguardable)
        return results_warning(
            results, "for a second layer, give data_ports a range, such as 7471-7598",
            "with \"data_ports = any\" there can be no table, so the key alone guards the ports");

    results->check = "devices";
    const int r = program_run_daemon("--firewall", target->config, target->name, target->user, &rules);
    if (r < 0)
        return results_unchecked(results, AS_ROOT, "cannot run colld: %s", strerror(-r));
    if (rules.status)
        return note_refusal(
            results, "mend nodes or devices in colld.conf, or this host's addresses, as that says", &rules);
    if (!target->running)
        results_ok(results, "this node is in the list and has its devices");

    results->check = "firewall";
    if (*rules.errors)
        results_warning(results, "add the node to /etc/hosts, list its address, or take it out of nodes",
                        "%.*s", (int)strcspn(rules.errors, "\n"), rules.errors);
    check_firewall(results, rules.output, data_ports);
}

static void check_cluster(struct results *results, const struct target *target, const char *settings)
{
    CLEANUP(free) char *nodes = value_of(settings, "nodes");
    CLEANUP(free) char *nodes_file = value_of(settings, "nodes_file");
    CLEANUP(free) char *key_file = value_of(settings, "key_file");
    CLEANUP(free) char *data_ports = value_of(settings, "data_ports");
    const char *file = target->config ?: "colld.conf";
    const bool alone = !*nodes && !*nodes_file;

    if (alone && target->running && target->running->nodes > 1)
        return results_unchecked(
            results, AS_ROOT, "%s lists no nodes here, so it is not the file that the daemon has read", file);
    if (alone)
        return results_ok(results,
                          "%s lists no nodes, so this one stands alone and needs no key, device or firewall",
                          file);

    results_ok(results, "%s is valid", file);
    check_key(results, key_file);
    check_network(results, target, data_ports);
}

static const char *forbidden_file(const struct target *target, const struct captured *settings)
{
    if (strstr(settings->errors, ": nodes_file: "))
        return "the nodes_file";
    return target->config ?: "colld.conf";
}

bool check_settings(struct results *results, const struct target *target)
{
    CLEANUP(captured) struct captured settings = {0};
    const int r = program_run_daemon("--check-config", target->config, NULL, NULL, &settings);
    const bool forbidden = r == 0 && settings.status && strstr(settings.errors, strerror(EACCES));

    results->check = "settings";
    if (r < 0)
        results_unchecked(results, AS_ROOT, "cannot run colld: %s", strerror(-r));
    else if (forbidden)
        results_unchecked(results, AS_ROOT, "user %u may not read %s", geteuid(),
                          forbidden_file(target, &settings));
    else if (settings.status)
        note_refusal(results, "mend the file: until then no daemon will start or reload", &settings);
    else
        check_cluster(results, target, settings.output);
    return r < 0 || forbidden || !settings.status;
}
