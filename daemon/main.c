/* colld's command line. */
#include <errno.h>
#include <getopt.h>
#include <sodium.h>
#include <string.h>
#include <sys/resource.h>

#include "daemon/config/file/load.h"
#include "daemon/daemon.h"
#include "daemon/firewall.h"
#include "daemon/resource/ulimits.h"
#include "daemon/transport/host/ucx.h"
#include "daemon/util/log.h"
#include "proto/base/limit.h"
#include "proto/socket/locate.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: colld [OPTION]...\n"
    "Runs collectives for this node's processes, in the foreground.\n"
    "\n"
    "  --config FILE      the settings; default " CONFIG_DEFAULT_PATH ", if it exists\n"
    "  --socket PATH      where clients connect; default $COLLD_SOCKET, else " SYSTEM_SOCKET "\n"
    "                     for root and $XDG_RUNTIME_DIR/colld/colld.sock for others\n"
    "  --name NODE        which of the configured nodes this is; default by host name or address\n"
    "  --log-level LEVEL  error, warning, info or debug, in place of log_level in the settings\n"
    "  --check-config     print the settings in effect, and exit\n"
    "  --firewall         print the nftables rules that guard this node's ports, and exit\n"
    "  --user USER        for --firewall, whom the daemon runs as; default colld if it exists, else you\n"
    "  --help, --version\n";

struct options {
    const char *config, *socket, *name, *user;
    bool check_config, firewall;
};

static const struct option known_options[] = {
    {"config", required_argument, NULL, 'c'}, {"socket", required_argument, NULL, 's'},
    {"name", required_argument, NULL, 'n'},   {"log-level", required_argument, NULL, 'l'},
    {"check-config", no_argument, NULL, 'k'}, {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},      {"firewall", no_argument, NULL, 'f'},
    {"user", required_argument, NULL, 'u'},   {0},
};

__attribute__((noreturn)) static void exit_with_hint(void)
{
    fputs("Try \"colld --help\".\n", stderr);
    exit(EXIT_USAGE);
}

static struct options read_options(int argc, char **argv)
{
    struct options options = {0};

    for (int option; (option = getopt_long(argc, argv, "+h", known_options, NULL)) != -1;) {
        switch (option) {
        case 'c':
            options.config = optarg;
            break;
        case 's':
            options.socket = optarg;
            break;
        case 'n':
            options.name = optarg;
            break;
        case 'k':
            options.check_config = true;
            break;
        case 'f':
            options.firewall = true;
            break;
        case 'u':
            options.user = optarg;
            break;
        case 'l':
            if (log_set_level(optarg) == 0)
                break;
            log_error("there is no log level \"%s\"", optarg);
            exit_with_hint();
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        case 'v':
            printf("colld %s (UCX %s)\n", COLLD_VERSION, ucx_version());
            exit(EXIT_SUCCESS);
        default:
            exit_with_hint();
        }
    }
    if (optind < argc) {
        log_error("unexpected argument \"%s\"", argv[optind]);
        exit_with_hint();
    }
    if (options.user && !options.firewall) {
        log_error("--user goes with --firewall; the daemon runs as whoever starts it");
        exit_with_hint();
    }
    return options;
}

/* Each client, region and group holds a descriptor. */
static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static int serve(const struct config *config, const struct options *options)
{
    struct node_table node_table;
    log_suggest_level(config->log_level);
    int r = node_table_open(&node_table, config, options->name);
    if (r == 0) {
        /* A copy, since threads that last as long as the process may log after the node table is closed. */
        static char node[NODE_NAME_BYTES];
        snprintf(node, sizeof(node), "%s", node_table.self.name);
        log_set_node(node);
        raise_file_limit();
        r = ulimits_start(config) ?: daemon_run(&node_table, options->socket);
    }
    node_table_close(&node_table);
    return r;
}

static int finish_output(const char *what)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    log_error("cannot write the %s: %s", what, limit_explain(errno));
    return EXIT_FAILURE;
}

static int print_firewall(const struct config *config, const struct options *options)
{
    log_set_level("warning");
    if (firewall_print(config, options->name, options->user, stdout) < 0)
        return EXIT_FAILURE;
    return finish_output("rules");
}

/* Before UCX's constructors, which allocate and may start a thread. */
__attribute__((used, section(".preinit_array"))) static void (*const preinit)(void) = ulimits_prepare;

int main(int argc, char **argv)
{
    const struct options options = read_options(argc, argv);
    const int r = options.check_config || options.firewall ? 0 : ucx_reexec_with_environment(argv);
    if (r < 0 || sodium_init() < 0) {
        log_error("cannot start: %s", r < 0 ? strerror(-r) : "libsodium has failed");
        return EXIT_FAILURE;
    }

    char error[CONFIG_ERROR_BYTES];
    CLEANUP(config_free) struct config *config = NULL;
    if (config_load(options.config, &config, error) < 0) {
        log_error("%s", error);
        return EXIT_FAILURE;
    }
    if (options.firewall)
        return print_firewall(config, &options);
    for (size_t i = 0; i < config->warning_count; i++)
        log_warning("%s", config->warnings[i]);
    if (options.check_config) {
        config_print(config, stdout);
        return finish_output("settings");
    }
    ucx_exit(serve(config, &options) < 0 ? EXIT_FAILURE : ulimits_exit_status());
}
