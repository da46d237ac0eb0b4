/* The daemons' configuration. */
#include "tests/fuzz/settings.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/algorithms/algorithms.h"
#include "daemon/config/file/load.h"
#include "daemon/config/identity.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/names.h"

int settings_file(const void *bytes, size_t size, char path[FILE_PATH_BYTES])
{
    const int fd = memfd_create("settings", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && fchmod(fd, 0600) == 0 && write(fd, bytes, size) == (ssize_t)size);
    snprintf(path, FILE_PATH_BYTES, "/proc/self/fd/%d", fd);
    return fd;
}

static const char *key_path(void)
{
    static char path[FILE_PATH_BYTES];
    char digits[2 * KEY_BYTES];
    if (!*path)
        settings_file(memset(digits, '7', sizeof(digits)), sizeof(digits), path);
    return path;
}

static const char *draw_boolean(bool usual)
{
    return input_one_in(4) == usual ? "no" : "yes";
}

/* Any machine may list RDMA ports. testbed.c makes rails of them. */
static void write_cluster(FILE *file)
{
    fputs("[cluster]\nnodes =", file);
    for (uint32_t node = 0; node < NODES; node++)
        fprintf(file, " %s", node_names[node]);
    fprintf(file, "\nkey_file = %s\ndata_ports = any\npeer_timeout = 2s\nidle_timeout = 10s\n", key_path());
    fprintf(file, "devices = rail0:1%s\n", input_one_in(3) ? ", rail1:1" : "");
    fprintf(file, "rdma = %s\n", input_one_in(2) ? "auto" : "no");
    fprintf(file, "preconnect = %s\n", draw_boolean(false));
    fprintf(file, "[tuning]\nradix = %u\n", 2 + input_below(2));
}

/* Makes small calls take the paths of large ones, by the nth algorithm that each collective has. */
static void write_rules(FILE *file)
{
    const uint32_t nth = input_below(6);
    fprintf(file, "[rule all]\nsegment = 64K\ndepth = %u\n", 1 + input_below(2));
    fprintf(file, "rendezvous = %s\n", input_one_in(2) ? "always" : "never");

    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        const struct algorithm *own[8];
        size_t count = 0;
        for (size_t i = 0; algorithms[i] && count < LENGTH(own); i++)
            if (algorithms[i]->build && algorithm_serves(algorithms[i], collective))
                own[count++] = algorithms[i];
        if (count)
            fprintf(file, "[rule %1$s]\ncollective = %1$s\nalgorithm = %2$s\n", collectives[collective].name,
                    own[nth % count]->name);
    }
}

/* Writes a limit for the user that owns most clients. */
static void write_limit(FILE *file)
{
    static const char *const limits[] = {
        "groups = 1", "connections = 2", "regions = 2", "calls_in_flight = 1", "memory = 16M", "weight = 9",
    };
    fprintf(file, "[user 1]\n%s\n", INPUT_AMONG(limits));
}

struct config *settings_draw(bool cluster)
{
    CLEANUP(free) char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);

    fprintf(file, "[daemon]\nworkers = %u\n", 1 + input_one_in(4));
    fprintf(file, "lending = %s\n", draw_boolean(true));
    if (cluster)
        write_cluster(file);
    if (input_one_in(2))
        write_rules(file);
    if (input_one_in(4))
        write_limit(file);
    fclose(file);

    char path[FILE_PATH_BYTES], error[CONFIG_ERROR_BYTES];
    struct config *config;
    CLEANUP(close) UNUSED const int fd = settings_file(text, size, path);
    if (config_load(path, &config, error) < 0)
        finding("%s", error);
    return config;
}
