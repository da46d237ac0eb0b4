/* Reads the cluster's key. */
#include "daemon/config/key_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/config/error.h"

/* As in colld.service. */
#define CREDENTIAL_NAME "cluster.key"
#define CREDENTIAL_SOURCE "/etc/colld/" CREDENTIAL_NAME

/* Opens systemd's copy of the key, or returns -1. If the file is missing, colld.service passes a one-byte
 * placeholder. */
static int open_credential(void)
{
    const char *directory = secure_getenv("CREDENTIALS_DIRECTORY");
    if (!directory)
        return -1;

    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof(path), "%s/" CREDENTIAL_NAME, directory);
    return stat(path, &status) == 0 && status.st_size != 1 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

/* The credential replaces only the default path, so that another key_file is never silently ignored. */
static int open_key(const char *path)
{
    const int fd = strcmp(path, CREDENTIAL_SOURCE) == 0 ? open_credential() : -1;
    return fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC);
}

int key_file_read(const char *path, uint8_t key[KEY_BYTES], char error[CONFIG_ERROR_BYTES])
{
    CLEANUP(close) const int fd = open_key(path);
    if (fd < 0 && errno == ENOENT)
        return REFUSE(error,
                      "no cluster key at %s: make one with \"collctl keygen %s\" and copy it to every node",
                      path, path);
    if (fd < 0 && errno == EACCES)
        return REFUSE(error,
                      "user %u may not read the cluster key %s; colld.service is handed " CREDENTIAL_SOURCE
                      ", and any other key_file needs \"chgrp colld\" and \"chmod 640\"",
                      geteuid(), path);

    const int r = fd < 0 ? -errno : key_read(fd, key);
    if (r == -EILSEQ)
        return REFUSE(error,
                      "the cluster key %s is not %d hexadecimal digits; copy it again from another node, "
                      "or make a new one with \"collctl keygen\"",
                      path, 2 * KEY_BYTES);
    if (r < 0)
        return REFUSE(error, "cannot read the cluster key %s: %s", path, strerror(-r));

    /* Check the path rather than the descriptor, which may be systemd's private copy. */
    struct stat status;
    if (stat(path, &status) == 0 && status.st_mode & (S_IROTH | S_IWOTH))
        return REFUSE(error, "the cluster key %s is open to every user; run \"chmod o= %s\"", path, path);
    return 0;
}
