/* Process-wide UCX settings. */
#include "daemon/transport/host/ucx.h"

#include <errno.h>
#include <limits.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "daemon/util/log.h"
#include "proto/base/clock.h"

struct setting {
    const char *name, *value;
};

static const struct setting at_load[] = {
    {"UCX_MEM_EVENTS", "n"},
    {"UCX_DEBUG_SIGNO", "0"},
    {"UCX_HANDLE_ERRORS", "none"},
};

static const struct setting at_init[] = {
    /* Daemons on one machine are still separate nodes. */
    {"UCX_TLS", "^sm"},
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

/* UCX logs every lost peer as an error, so its messages are demoted. The group code logs the losses that
 * matter. */
__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
forward_log(UNUSED const char *file, UNUSED unsigned line, UNUSED const char *function, ucs_log_level_t level,
            UNUSED const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    char text[1024];
    vsnprintf(text, sizeof(text), format, arguments);
    log_line(level == UCS_LOG_LEVEL_FATAL ? LOG_ERR : LOG_INFO, "UCX: %s", text);
    return UCS_LOG_FUNC_RC_STOP;
}

void ucx_configure(const struct config *config, const struct identity *identity, bool rdma)
{
    apply(at_init, LENGTH(at_init));
    /* Over TCP a zero-copy send needs no registration, so it pays sooner than UCX estimates. */
    if (!rdma)
        setenv("UCX_ZCOPY_THRESH", "8k", 0);
    /* Not even the administrator may undo this: a socket that blocks would be used before its handshake. */
    setenv("UCX_TCP_CONN_NB", "y", 1);
    setenv("UCX_TCP_AF_PRIO", identity->address.ss_family == AF_INET ? "inet" : "inet6", 0);
    /* Since 1.16, UCX skips bridges by default, but the node's address may be on one. */
    if (ucx_release() >= (1 << 16 | 16))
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
    return major << 16 | minor;
}
