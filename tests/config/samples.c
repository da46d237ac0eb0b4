/* Checks how sample files are parsed, and why they are refused. */
#include "tests/config/samples.h"

#include "daemon/config/file/load.h"

char *text_of(const struct config *config)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    config_print(config, file);
    fclose(file);
    return text;
}

char *settings_of(const char *text)
{
    CLEANUP(config_free) struct config *config = scratch_load(text);
    return text_of(config);
}

void assert_same_settings(const char *text, const char *other)
{
    CLEANUP(free) char *settings = settings_of(text);
    CLEANUP(free) char *other_settings = settings_of(other);
    assert_string_equal(settings, other_settings);
}

void assert_path_refused(const char *path, const char *expected)
{
    struct config *config = NULL;
    char error[CONFIG_ERROR_BYTES] = "";
    const int r = config_load(path, &config, error);
    assert_contains(error, expected);
    assert_true(r < 0 && !config);
}

void assert_refused(const struct sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        scratch_write("colld.conf", samples[i].text, 0600);
        assert_path_refused("colld.conf", samples[i].expected);
    }
}
