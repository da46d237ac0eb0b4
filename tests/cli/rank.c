/* A rank for collctl's tests: prints the sum of all ranks, then leaves, or with "stay" waits to be killed. */
#include <colld.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int failed(void)
{
    fprintf(stderr, "%s\n", colld_last_error());
    return 1;
}

int main(int argc, char **argv)
{
    colld_group *group;
    int32_t *sum = colld_alloc(sizeof(*sum));
    if (!sum || colld_join_env(&group) != COLLD_OK)
        return failed();

    /* Non-blocking, so that the daemon itself must map the memory. */
    colld_request *request;
    *sum = colld_rank(group);
    if (colld_allreduce(group, sum, sum, 1, COLLD_INT32, COLLD_SUM, &request) != COLLD_OK ||
        colld_wait(request, -1) != COLLD_OK)
        return failed();
    printf("sum %d\n", *sum);
    fflush(stdout);

    if (argc > 1 && strcmp(argv[1], "stay") == 0)
        pause();
    colld_leave(group);
    colld_free(sum);
    return 0;
}
