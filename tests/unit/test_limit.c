/* The wording of resource limits. */
#include <errno.h>

#include "proto/base/limit.h"
#include "tests/harness/testing.h"

/* The limit is lifted again before anything is printed, since the output may be a file. */
static const char *explain_under(int resource, rlim_t value, int error)
{
    struct rlimit usual;
    assert_return_code(getrlimit(resource, &usual), errno);
    assert_return_code(setrlimit(resource, &(struct rlimit){value, usual.rlim_max}), errno);
    const char *text = error ? limit_explain(error) : limit_describe(resource);
    assert_return_code(setrlimit(resource, &usual), errno);
    return text;
}

TEST(an_error_names_the_limit_that_causes_it)
{
    assert_string_equal(explain_under(RLIMIT_NOFILE, 128, EMFILE),
                        "Too many open files; the limit on open files (ulimit -n) is 128");
    assert_string_equal(explain_under(RLIMIT_FSIZE, MIB, EFBIG),
                        "File too large; the limit on file size (ulimit -f) is 1 MiB");
    assert_contains(explain_under(RLIMIT_NPROC, 40, EAGAIN), "processes and threads (ulimit -u) is 40");
    assert_contains(explain_under(RLIMIT_AS, GIB << 20, ENOMEM), "address space (ulimit -v) is 1024 TiB");
}

TEST(no_limit_is_blamed_for_another_error_or_where_there_is_none)
{
    assert_string_equal(explain_under(RLIMIT_FSIZE, MIB, EIO), strerror(EIO));
    assert_string_equal(explain_under(RLIMIT_FSIZE, RLIM_INFINITY, EFBIG), strerror(EFBIG));
}

TEST(a_limit_is_given_exactly)
{
    assert_contains(explain_under(RLIMIT_FSIZE, 0, 0), "is 0 bytes");
    assert_contains(explain_under(RLIMIT_FSIZE, 1500 * KIB, 0), "is 1500 KiB");
    assert_string_equal(explain_under(RLIMIT_CPU, 3600, 0), "the limit on CPU time (ulimit -t) is 3600 s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_names_the_limit_that_causes_it),
        cmocka_unit_test(no_limit_is_blamed_for_another_error_or_where_there_is_none),
        cmocka_unit_test(a_limit_is_given_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
