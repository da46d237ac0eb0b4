/* Fuzzes colld.conf. A file must be refused with a reason, or its printed form must parse to the same
 * settings. Each input is also read as a nodes_file. */
#include <string.h>

#include "daemon/algorithms/choice.h"
#include "daemon/config/file/load.h"
#include "daemon/config/nodes.h"
#include "daemon/config/nodes_file.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/settings.h"

/* Returns the file's printed form, or NULL and the reason why it was refused. */
static char *reprint(const void *bytes, size_t size, char error[CONFIG_ERROR_BYTES])
{
    char path[FILE_PATH_BYTES];
    CLEANUP(close) UNUSED const int fd = settings_file(bytes, size, path);
    CLEANUP(config_free) struct config *config = NULL;
    if (config_load(path, &config, error) < 0) {
        REQUIRE(!config && strncmp(error, path, strlen(path)) == 0);
        return NULL;
    }
    REQUIRE(tuning_is_valid(&config->tuning));

    char *text;
    FILE *file = open_memstream(&text, &(size_t){0});
    config_print(config, file);
    fclose(file);
    return text;
}

static void read_as_nodes_file(const void *bytes, size_t size)
{
    char path[FILE_PATH_BYTES], error[CONFIG_ERROR_BYTES];
    CLEANUP(close) UNUSED const int fd = settings_file(bytes, size, path);
    struct config config = {.port = 7470};
    if (nodes_file_read(&config, path, error) < 0)
        REQUIRE(strncmp(error, path, strlen(path)) == 0);
    else
        REQUIRE(config.node_count > 0 && config.node_count <= NODES_MAX);
    nodes_free(&config);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_as_nodes_file(bytes, size);

    char error[CONFIG_ERROR_BYTES] = "";
    CLEANUP(free) char *first = reprint(bytes, size, error);
    if (!first)
        return 0;

    CLEANUP(free) char *second = reprint(first, strlen(first), error);
    if (!second || strcmp(first, second) != 0)
        finding("the settings\n%s\nread back as\n%s", first, second ? second : error);
    return 0;
}
