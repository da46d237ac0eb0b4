/* The smallest complete program: every rank learns the sum of all ranks' numbers.
 *
 *     cc hello.c -o hello $(pkg-config --cflags --libs colld)
 *     collctl run -n 4 -- ./hello
 */
#include <colld.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>

int main(void)
{
    colld_group *group;
    if (colld_join_env(&group) != COLLD_OK)
        errx(1, "%s", colld_last_error());

    const int32_t own = colld_rank(group) + 1;
    int32_t sum;
    if (colld_allreduce(group, &own, &sum, 1, COLLD_INT32, COLLD_SUM, NULL) != COLLD_OK)
        errx(1, "%s", colld_last_error());

    printf("rank %d of %d gave %d, and the sum is %d\n", colld_rank(group), colld_size(group), own, sum);
    colld_leave(group);
    return 0;
}
