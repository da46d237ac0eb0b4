/* Process-wide UCX settings. */
#include "daemon/transport/host/ucx.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <ucs/config/global_opts.h>
#include <ucs/debug/log_def.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "daemon/util/log.h"
#include "proto/base/clock.h"

/* UCX may repeat an error hundreds of times a second. Lines beyond these go to the debug level. */
#define LOG_BURST_LINES 10
#define LOG_BURST_TIME (10 * SECOND)

struct setting {
    const char *name, *value;
};

static const struct setting at_load[] = {
    {"UCX_MEM_EVENTS", "n"},
    {"UCX_DEBUG_SIGNO", "0"},
    {"UCX_HANDLE_ERRORS", "none"},
};

static const struct setting at_init[] = {
    /* A packet fits one segment, so that UCX need not gather it in a buffer of its own. */
    {"UCX_TCP_TX_SEG_SIZE", "257k"},
    {"UCX_TCP_RX_SEG_SIZE", "257k"},
    /* UCX 1.13 aborts if a peer dies under TCP's own put, which a rendezvous would use. */
    {"UCX_TCP_PUT_ENABLE", "n"},
    /* A silent host is dialled afresh after 7 s, where TCP's own retries would back off for minutes. */
    {"UCX_TCP_CM_SYN_CNT", "2"},
    /* Lets a daemon that was killed listen again at once. */
    {"UCX_TCP_CM_REUSEADDR", "y"},
    /* Two eager rails would reorder the hello and the notices. */
    {"UCX_MAX_EAGER_RAILS", "1"},
};

/* Sets the variables that are not set yet. Returns true if it set any. */
static bool apply(const struct setting *settings, size_t count)
{
    bool changed = false;
    for (const struct setting *setting = settings; setting < settings + count; setting++)
        if (!getenv(setting->name))
            changed |= setenv(setting->name, setting->value, 0) == 0;
    return changed;
}

int ucx_reexec_with_environment(char **argv)
{
    if (!apply(at_load, LENGTH(at_load)))
        return 0;

    /* By its real name, or the process would be listed as "exe". */
    char program[PATH_MAX];
    if (realpath("/proc/self/exe", program))
        execv(program, argv);
    return -errno;
}

static _Thread_local char *caught_error;

void ucx_catch_error(char text[UCX_ERROR_BYTES])
{
    caught_error = text;
}

static bool is_within_burst(void)
{
    static _Atomic int64_t burst_end;
    static atomic_uint lines;

    if (clock_now() > burst_end) {
        burst_end = clock_now() + LOG_BURST_TIME;
        lines = 0;
    }
    return lines++ < LOG_BURST_LINES;
}

static int priority_of(ucs_log_level_t level)
{
    if (level == UCS_LOG_LEVEL_FATAL)
        return LOG_ERR;
    /* UCX logs below its warnings only if UCX_LOG_LEVEL asks for that. */
    return level > UCS_LOG_LEVEL_WARN || (!caught_error && is_within_burst()) ? LOG_INFO : LOG_DEBUG;
}

/* UCX logs every lost peer as an error, so its messages are demoted. The group code logs the losses that
 * matter. */
__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
forward_log(UNUSED const char *file, UNUSED unsigned line, UNUSED const char *function, ucs_log_level_t level,
            UNUSED const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    char text[1024];
    vsnprintf(text, sizeof(text), format, arguments);
    if (caught_error && !*caught_error && level == UCS_LOG_LEVEL_ERROR)
        snprintf(caught_error, UCX_ERROR_BYTES, "%.*s", (int)MIN(strcspn(text, "\n"), UCX_ERROR_BYTES - 1),
                 text);
    log_line(priority_of(level), "UCX: %s", text);
    return UCS_LOG_FUNC_RC_STOP;
}

/* A remote key must open only the memory that it was made for, and only until that is unregistered. So UCX
 * may neither cache registrations, nor make one on-demand key for the whole address space. Not even the
 * administrator may undo this. */
static void confine_remote_keys(void)
{
    if (ucx_release() < UCX_RELEASE(1, 15))
        setenv("UCX_IB_REG_METHODS", "direct", 1);
    setenv("UCX_RCACHE_ENABLE", "n", 1);
    if (ucx_release() >= UCX_RELEASE(1, 18))
        setenv("UCX_GVA_ENABLE", "off", 1);
}

void ucx_register_once(void)
{
    setenv("UCX_IB_PCI_RELAXED_ORDERING", "off", 0);
}

void ucx_configure(const struct config *config, const struct identity *identity, bool rdma)
{
    apply(at_init, LENGTH(at_init));
    /* Each UCP context opens every device that a loaded module finds, even those that it will not use. This
     * also leaves out the modules for GPUs, and the RDMA connection manager, which has no handshake. */
    ucs_global_opts_set_value("MODULES", rdma ? "ib,mlx5" : "none");
    if (rdma)
        confine_remote_keys();
    /* Not even the administrator may undo this: a socket that blocks would be used before its handshake. */
    setenv("UCX_TCP_CONN_NB", "y", 1);
    setenv("UCX_TCP_AF_PRIO", identity->address.ss_family == AF_INET ? "inet" : "inet6", 0);
    /* Since 1.16, UCX skips bridges by default, but the node's address may be on one. */
    if (ucx_release() >= UCX_RELEASE(1, 16))
        setenv("UCX_TCP_BRIDGE_ENABLE", "y", 0);
    if (config->data_port_low) {
        char range[16];
        snprintf(range, sizeof(range), "%u-%u", config->data_port_low, config->data_port_high);
        setenv("UCX_TCP_PORT_RANGE", range, 0);
    }
    ucs_log_push_handler(forward_log);
}

#ifdef __SANITIZE_ADDRESS__
/* UCX's objects are deliberately not freed at exit. Some, such as a new connection request, are referenced
 * only from mappings that the leak checker does not scan. */
__attribute__((visibility("default"), used)) const char *__lsan_default_suppressions(void)
{
    return "leak:libucs.so";
}
#endif

void ucx_exit(int status)
{
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check();
#endif
    _exit(status);
}

const char *ucx_version(void)
{
    return ucp_get_version_string();
}

uint32_t ucx_release(void)
{
    unsigned major, minor, patch;
    ucp_get_version(&major, &minor, &patch);
    return UCX_RELEASE(major, minor);
}
