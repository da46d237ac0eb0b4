/* Compares the running daemon with its files. */
#include "daemon/status/staleness.h"

#include <sys/auxv.h>
#include <sys/stat.h>

#include "daemon/config/error.h"
#include "daemon/config/file/load.h"

/* The daemon executes itself again by its real path, so only argv[0] still has a symbolic link that an
 * upgrade may redirect. But argv[0] is a bare name if the program was found through PATH. */
static const char *start_path(void)
{
    if (strchr(program_invocation_name, '/'))
        return program_invocation_name;
    return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr): it is an address */
}

const char *staleness_replaced_executable(void)
{
    const char *path = start_path();
    struct stat running, installed;

    if (stat("/proc/self/exe", &running) < 0)
        return NULL;
    if (stat(path, &installed) < 0)
        return errno == ENOENT ? path : NULL;
    return running.st_dev != installed.st_dev || running.st_ino != installed.st_ino ? path : NULL;
}

int staleness_compare_config(const struct config *running, struct changes *at_reload,
                             struct changes *at_restart, char error[CONFIG_ERROR_BYTES])
{
    CLEANUP(config_free) struct config *fresh = NULL;
    const int r = config_load(running->path, &fresh, error);
    if (r < 0)
        return r;
    return config_prepare_reload(fresh, running, at_reload, at_restart) < 0 ? refuse_for_memory(error) : 0;
}
