/* Checks what keeps strangers out: the cluster's key, and the firewall. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/doctor/checks.h"
#include "client/ctl/verbs/program.h"
#include "proto/base/key.h"

#define AS_ROOT "run \"sudo collctl doctor\""
#define LOAD_RULES \
    "run \"systemctl reload colld\", or without the service \"collctl firewall | sudo nft -f -\""
#define COPY_KEY "copy it from another node; for a new cluster, make one with \"collctl keygen\""

static bool holds_a_key(int fd)
{
    uint8_t key[KEY_BYTES];
    const bool sound = key_read(fd, key) == 0;
    sodium_memzero(key, sizeof(key));
    return sound;
}

void check_key(struct chart *chart, const char *path)
{
    CLEANUP(close) const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file;

    chart->check = "key";
    if (fd < 0 && errno == EACCES)
        chart_note(chart, LEVEL_UNCHECKED, AS_ROOT, "user %u may not read %s, which is as it should be",
                   geteuid(), path);
    else if (fd < 0 || fstat(fd, &file) < 0)
        chart_note(chart, LEVEL_PROBLEM, COPY_KEY, "cannot read %s: %m", path);
    else if (file.st_mode & (S_IROTH | S_IWOTH))
        chart_note(chart, LEVEL_PROBLEM,
                   "run \"chmod o=\" on it; if anyone may have read it, give the cluster a new key",
                   "%s is open to every user", path);
    else if (!holds_a_key(fd))
        chart_note(chart, LEVEL_PROBLEM, COPY_KEY, "%s is not %d hexadecimal digits", path, 2 * KEY_BYTES);
    else
        chart_ok(chart, "%s is a key, and is private", path);
}

static bool has_phrase(const char *text, const char *phrase, size_t length)
{
    for (const char *at = text; (at = memmem(at, strlen(at), phrase, length)); at++)
        if (at > text && isspace((unsigned char)at[-1]) && !isdigit((unsigned char)at[length]))
            return true;
    return false;
}

/* Whether each "ADDRESS . PORT" of one listing is in the other. */
static bool has_services_of(const char *listing, const char *other)
{
    for (const char *dot = other; (dot = strstr(dot, " . ")); dot++) {
        const size_t digits = strspn(dot + 3, "0123456789");
        const char *start = dot;
        while (start > other && !isspace((unsigned char)start[-1]))
            start--;
        if (digits && !has_phrase(listing, start, (size_t)(dot + 3 + digits - start)))
            return false;
    }
    return true;
}

/* nft lists a table in its own words, so only what depends on the settings is compared. A table for another
 * user or other nodes blocks the daemon or its peers. One for other ports only leaves them to the key. */
static void compare_table(struct chart *chart, const char *loaded, const char *rules, const char *data_ports)
{
    static const char definition[] = "define daemon_uid = ";
    const char *uid = strstr(rules, definition);
    char exemption[32];
    snprintf(exemption, sizeof(exemption), "skuid %lu",
             uid ? strtoul(uid + strlen(definition), NULL, 10) : 0);

    if (!has_phrase(loaded, exemption, strlen(exemption)))
        chart_note(chart, LEVEL_PROBLEM, LOAD_RULES,
                   "colld's table was made for another user than the daemon's");
    else if (!has_services_of(loaded, rules) || !has_services_of(rules, loaded))
        chart_note(chart, LEVEL_PROBLEM, LOAD_RULES, "colld's table was made for another list of nodes");
    else if (!has_phrase(loaded, data_ports, strlen(data_ports)))
        chart_note(chart, LEVEL_WARNING, "restart the daemon, and then " LOAD_RULES,
                   "colld's table was made for other data_ports");
    else
        chart_ok(chart, "colld's table is loaded, and fits the settings");
}

void check_firewall(struct chart *chart, const char *rules, const char *data_ports)
{
    CLEANUP(printed) struct printed loaded = {0};
    const int r =
        program_run((char *[]){"nft", "--numeric", "list", "table", "inet", "colld", NULL}, &loaded);

    chart->check = "firewall";
    if (r < 0)
        chart_note(chart, LEVEL_UNCHECKED,
                   "for a second layer beside the key, install nftables, and " AS_ROOT, "cannot run nft: %s",
                   strerror(-r));
    else if (loaded.status && strstr(loaded.errors, strerror(ENOENT)))
        chart_note(chart, LEVEL_WARNING, "for a second layer, " LOAD_RULES,
                   "colld's table is not loaded, so the key alone guards the ports");
    else if (loaded.status)
        chart_note(chart, LEVEL_UNCHECKED, AS_ROOT, "nft will not list the rules: %.*s",
                   (int)strcspn(loaded.errors, "\n"), loaded.errors);
    else
        compare_table(chart, loaded.output, rules, data_ports);
}
