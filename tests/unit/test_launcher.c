/* What colld_join_env makes of each launcher's variables. */
#include <limits.h>

#include "client/lib/process/launcher.h"
#include "tests/harness/testing.h"

#define SLURM "SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 SLURM_JOB_ID=71 SLURM_STEP_ID=2 "
#define TORCH "RANK=1 WORLD_SIZE=8 MASTER_ADDR=head MASTER_PORT=29500 TORCHELASTIC_RUN_ID=none "

/* "name rank size", or the error. */
static const char *read_from(const char *variables)
{
    static char environment[512], completion[2048];
    char *rest = environment;
    snprintf(environment, sizeof(environment), "%s", variables);
    clearenv();
    for (char *variable; (variable = strsep(&rest, " "));)
        if (*variable)
            putenv(variable);

    struct launch launch;
    if (launch_read(&launch) != COLLD_OK)
        return colld_last_error();
    snprintf(completion, sizeof(completion), "%s %d %d", launch.name, launch.rank, launch.size);
    return completion;
}

TEST(each_launcher_gives_rank_size_and_job)
{
    assert_string_equal(read_from("COLLD_JOB=a COLLD_RANK=0 COLLD_SIZE=2"), "a 0 2");
    assert_string_equal(read_from(TORCH "TORCHELASTIC_RESTART_COUNT=2"), "torch:head:29500:none:2 1 8");
    assert_string_equal(read_from("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 PMIX_NAMESPACE=99"),
                        "ompi:99 2 3");
    assert_string_equal(read_from("PMI_RANK=1 PMI_SIZE=2 COLLD_JOB=mine"), "mine 1 2");
    assert_string_equal(read_from(SLURM), "slurm:2:71 3 4");
    assert_string_equal(read_from(SLURM "PMI_RANK=3 PMI_SIZE=4"), "slurm:2:71 3 4");
}

TEST(the_innermost_launcher_wins)
{
    assert_string_equal(read_from(SLURM TORCH), "torch:head:29500:none 1 8");
    assert_string_equal(read_from(SLURM TORCH "COLLD_JOB=a COLLD_RANK=0 COLLD_SIZE=2"), "a 0 2");
    assert_string_equal(read_from(SLURM "RANK=7"), "slurm:2:71 3 4");
}

TEST(a_job_on_one_node_is_named_after_its_host)
{
    char host[HOST_NAME_MAX + 1], expected[256];
    gethostname(host, sizeof(host));
    snprintf(expected, sizeof(expected), "torch:head:29500:none:%s 1 8", host);
    assert_string_equal(read_from(TORCH "LOCAL_WORLD_SIZE=8"), expected);
    assert_string_equal(read_from(TORCH "LOCAL_WORLD_SIZE=4"), "torch:head:29500:none 1 8");
}

TEST(what_is_missing_is_named)
{
    assert_contains(read_from(""), "collctl run");
    assert_contains(read_from("SLURM_PROCID=0 SLURM_JOB_ID=71"), "no launcher");
    assert_contains(read_from("PMI_RANK=1 PMI_SIZE=2"), "set COLLD_JOB");
    assert_contains(read_from(SLURM "PMI_RANK=9 PMI_SIZE=16"), "set COLLD_JOB");
    assert_contains(read_from("COLLD_JOB=a COLLD_RANK=0"), "COLLD_SIZE is not set");
    assert_contains(read_from("COLLD_JOB=a COLLD_RANK=one COLLD_SIZE=2"), "COLLD_RANK is \"one\"");
}

int main(void)
{
    /* The tests clear the environment, where cmocka would look for this. */
    cmocka_set_message_output(CM_OUTPUT_TAP);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_launcher_gives_rank_size_and_job),
        cmocka_unit_test(the_innermost_launcher_wins),
        cmocka_unit_test(a_job_on_one_node_is_named_after_its_host),
        cmocka_unit_test(what_is_missing_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
