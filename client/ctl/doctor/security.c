/* Checks the cluster's access controls: its key and the firewall. */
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
    const bool valid = key_read(fd, key) == 0;
    sodium_memzero(key, sizeof(key));
    return valid;
}

void check_key(struct results *results, const char *path)
{
    CLEANUP(close) const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file;

    results->check = "key";
    if (fd < 0 && errno == EACCES)
        results_unchecked(results, AS_ROOT, "user %u may not read %s, which is as it should be", geteuid(),
                          path);
    else if (fd < 0 || fstat(fd, &file) < 0)
        results_problem(results, COPY_KEY, "cannot read %s: %m", path);
    else if (file.st_mode & (S_IROTH | S_IWOTH))
        results_problem(results,
                        "run \"chmod o=\" on it; if anyone may have read it, give the cluster a new key",
                        "%s is open to every user", path);
    else if (!holds_a_key(fd))
        results_problem(results, COPY_KEY, "%s is not %d hexadecimal digits", path, 2 * KEY_BYTES);
    else
        results_ok(results, "%s is a key, and is private", path);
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

/* nft reformats a table when it lists it, so only the parts that depend on the settings are compared. A
 * table made for another user or other nodes blocks the daemon or its peers. A table made for other ports
 * only leaves the real ports protected by the key alone. */
static void compare_table(struct results *results, const char *loaded, const char *rules,
                          const char *data_ports)
{
    static const char definition[] = "define daemon_uid = ";
    const char *uid = strstr(rules, definition);
    char exemption[32];
    snprintf(exemption, sizeof(exemption), "skuid %lu",
             uid ? strtoul(uid + strlen(definition), NULL, 10) : 0);

    if (!has_phrase(loaded, exemption, strlen(exemption)))
        results_problem(results, LOAD_RULES, "colld's table was made for another user than the daemon's");
    else if (!has_services_of(loaded, rules) || !has_services_of(rules, loaded))
        results_problem(results, LOAD_RULES, "colld's table was made for another list of nodes");
    else if (!has_phrase(loaded, data_ports, strlen(data_ports)))
        results_warning(results, "restart the daemon, and then " LOAD_RULES,
                        "colld's table was made for other data_ports");
    else
        results_ok(results, "colld's table is loaded, and fits the settings");
}

void check_firewall(struct results *results, const char *rules, const char *data_ports)
{
    CLEANUP(captured) struct captured loaded = {0};
    const int r =
        program_run((char *[]){"nft", "--numeric", "list", "table", "inet", "colld", NULL}, &loaded);

    results->check = "firewall";
    if (r < 0)
        results_unchecked(results, "for a second layer beside the key, install nftables, and " AS_ROOT,
                          "cannot run nft: %s", strerror(-r));
    else if (loaded.status && strstr(loaded.errors, strerror(ENOENT)))
        results_warning(results, "for a second layer, " LOAD_RULES,
                        "colld's table is not loaded, so the key alone guards the ports");
    else if (loaded.status)
        results_unchecked(results, AS_ROOT, "nft will not list the rules: %.*s",
                          (int)strcspn(loaded.errors, "\n"), loaded.errors);
    else
        compare_table(results, loaded.output, rules, data_ports);
}
