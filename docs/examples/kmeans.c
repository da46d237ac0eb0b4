/* k-means over points that are spread among the ranks, with the communication hidden behind the computation.
 *
 * In each step a rank tallies its points by nearest centre, and the sum of all ranks' tallies moves the
 * centres. A rank posts the allreduce of one batch of points and goes on to the next. The tallies are in
 * colld_alloc memory, so the daemon sums them meanwhile. Coordinates are integers, whose sums do not depend
 * on their order, so the centres must be exactly those of a serial run, whatever the number of ranks.
 *
 *     collctl run -n 4 --nodes 2 -- ./kmeans
 */
#include <colld.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    POINTS = 100000,
    DIMENSIONS = 8,
    CLUSTERS = 16,
    BATCHES = 4,
    STEPS_MAX = 100
};

struct point {
    int32_t at[DIMENSIONS];
};

struct span {
    const struct point *points;
    int count;
};

/* Nothing but int64_t, so that it can be summed as an array. */
struct tally {
    int64_t members[CLUSTERS];
    int64_t sums[CLUSTERS][DIMENSIONS];
    int64_t squared_error;
};

static void require(bool succeeded)
{
    if (!succeeded)
        errx(1, "%s", colld_last_error());
}

/* Overlapping clouds around hidden centres. The seed is fixed, so every rank makes the same points. */
static struct span make_points(void)
{
    static struct point points[POINTS];
    struct point hidden[CLUSTERS];

    srandom(1);
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        for (int d = 0; d < DIMENSIONS; d++)
            hidden[cluster].at[d] = (int32_t)(random() % 1000);
    for (int i = 0; i < POINTS; i++) {
        points[i] = hidden[random() % CLUSTERS];
        for (int d = 0; d < DIMENSIONS; d++)
            points[i].at[d] += (int32_t)(random() % 300);
    }
    return (struct span){points, POINTS};
}

static struct span share_of(struct span whole, int part, int parts)
{
    const int64_t begin = (int64_t)whole.count * part / parts,
                  end = (int64_t)whole.count * (part + 1) / parts;
    return (struct span){whole.points + begin, (int)(end - begin)};
}

static int32_t squared_distance(const struct point *a, const struct point *b)
{
    int32_t sum = 0;
    for (int d = 0; d < DIMENSIONS; d++)
        sum += (a->at[d] - b->at[d]) * (a->at[d] - b->at[d]);
    return sum;
}

static void tally_point(struct tally *tally, const struct point *point, const struct point *centres)
{
    int nearest = 0;
    int32_t least = INT32_MAX;
    for (int cluster = 0; cluster < CLUSTERS; cluster++) {
        const int32_t distance = squared_distance(point, &centres[cluster]);
        if (distance < least) {
            least = distance;
            nearest = cluster;
        }
    }

    tally->members[nearest]++;
    tally->squared_error += least;
    for (int d = 0; d < DIMENSIONS; d++)
        tally->sums[nearest][d] += point->at[d];
}

static struct tally tally_span(struct span span, const struct point *centres)
{
    struct tally tally = {0};
    for (int i = 0; i < span.count; i++)
        tally_point(&tally, &span.points[i], centres);
    return tally;
}

static void tally_add(struct tally *total, const struct tally *part)
{
    total->squared_error += part->squared_error;
    for (int cluster = 0; cluster < CLUSTERS; cluster++) {
        total->members[cluster] += part->members[cluster];
        for (int d = 0; d < DIMENSIONS; d++)
            total->sums[cluster][d] += part->sums[cluster][d];
    }
}

/* The tally of every rank's points. `batches` is colld_alloc memory. */
static struct tally tally_together(colld_group *group, struct span own, const struct point *centres,
                                   struct tally batches[BATCHES])
{
    colld_request *requests[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        batches[batch] = tally_span(share_of(own, batch, BATCHES), centres);
        require(colld_allreduce(group, COLLD_IN_PLACE, &batches[batch],
                                sizeof(struct tally) / sizeof(int64_t), COLLD_INT64, COLLD_SUM,
                                &requests[batch]) == COLLD_OK);
    }

    struct tally total = {0};
    for (int batch = 0; batch < BATCHES; batch++) {
        require(colld_wait(requests[batch], -1) == COLLD_OK);
        tally_add(&total, &batches[batch]);
    }
    return total;
}

/* Moves each centre to the mean of its members, and says whether any moved. */
static bool move_centres(struct point *centres, const struct tally *tally)
{
    struct point before[CLUSTERS];
    memcpy(before, centres, sizeof(before));
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        for (int d = 0; d < DIMENSIONS && tally->members[cluster] > 0; d++)
            centres[cluster].at[d] = (int32_t)(tally->sums[cluster][d] / tally->members[cluster]);
    return memcmp(before, centres, sizeof(before)) != 0;
}

static void cluster_together(colld_group *group, struct span all, struct point *centres)
{
    const struct span own = share_of(all, colld_rank(group), colld_size(group));
    struct tally *batches = colld_alloc(BATCHES * sizeof(*batches));
    require(batches != NULL);

    /* Every rank gets the same tally, so all stop at the same step. */
    bool moving = true;
    for (int step = 1; moving && step <= STEPS_MAX; step++) {
        const struct tally tally = tally_together(group, own, centres, batches);
        moving = move_centres(centres, &tally);
        if (colld_rank(group) == 0 && (!moving || (step & (step - 1)) == 0))
            printf("step %3d: mean squared error %.1f\n", step, (double)tally.squared_error / POINTS);
    }
    colld_free(batches);
}

static void cluster_alone(struct span all, struct point *centres)
{
    bool moving = true;
    for (int step = 1; moving && step <= STEPS_MAX; step++) {
        const struct tally tally = tally_span(all, centres);
        moving = move_centres(centres, &tally);
    }
}

static void compare_with_serial_run(struct span all, const struct point *centres, int ranks)
{
    struct point serial[CLUSTERS];
    memcpy(serial, all.points, sizeof(serial));
    cluster_alone(all, serial);
    if (memcmp(centres, serial, sizeof(serial)) != 0)
        errx(1, "the centres differ from those of a serial run");
    printf("%d centres of %d points on %d ranks: the same as in a serial run\n", CLUSTERS, POINTS, ranks);
}

int main(void)
{
    colld_group *group;
    require(colld_join_env(&group) == COLLD_OK);
    const int rank = colld_rank(group), ranks = colld_size(group);

    const struct span all = make_points();
    struct point centres[CLUSTERS];
    memcpy(centres, all.points, sizeof(centres));
    cluster_together(group, all, centres);
    colld_leave(group);

    if (rank == 0)
        compare_with_serial_run(all, centres, ranks);
    return 0;
}
