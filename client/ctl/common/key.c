/* Makes cluster keys. */
#include "client/ctl/common/key.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "client/ctl/common/report.h"
#include "client/ctl/common/verb.h"
#include "proto/base/key.h"

int key_create(const char *path)
{
    if (sodium_init() < 0)
        return -EIO;
    uint8_t key[KEY_BYTES];
    char hex[2 * KEY_BYTES + 1];
    randombytes_buf(key, sizeof(key));
    sodium_bin2hex(hex, sizeof(hex), key, sizeof(key));

    CLEANUP(close) const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    if (dprintf(fd, "%s\n", hex) < 0) {
        const int error = errno;
        unlink(path);
        return -error;
    }
    return 0;
}

enum exit_code verb_keygen(const struct options *options)
{
    const char *path = options->operands[0];
    const int r = key_create(path);
    if (r == -EEXIST)
        return fail(EXIT_FAILED, "%s already exists: remove it first if you mean to change the key", path);
    if (r < 0)
        return fail(r == -EACCES ? EXIT_DENIED : EXIT_FAILED, "cannot write %s: %s", path, strerror(-r));

    if (options->json)
        report_json(json_pack("{s:o}", "key_file", format_text(path)));
    else
        printf("wrote a new key to %s: copy it to every node, and keep it secret\n", path);
    return EXIT_OK;
}
