/* A directory for the tests' files. */
#include "tests/config/scratch.h"

#include "daemon/config/file/load.h"
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

static char directory[] = "/tmp/colld-config-XXXXXX";

int scratch_enter(UNUSED void **state)
{
    return mkdtemp(directory) ? chdir(directory) : -1;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

int scratch_leave(UNUSED void **state)
{
    return nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void scratch_write(const char *path, const char *text, mode_t mode)
{
    CLEANUP(close) const int fd = creat(path, mode);
    assert_return_code(fchmod(fd, mode), 0);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

struct config *scratch_load(const char *text)
{
    struct config *config = NULL;
    char error[CONFIG_ERROR_BYTES] = "";
    scratch_write("colld.conf", text, 0600);
    const int r = config_load("colld.conf", &config, error);
    assert_string_equal(error, "");
    assert_int_equal(r, 0);
    return config;
}
