/* A trace that collctl would never ask for: of another user's group, by its generation. */
#include "tests/harness/users.h"

static void stay(struct rank *rank)
{
    rank->job->count++;
    job_await(rank->job, rank->size + 1);
}

static size_t tracks_told_to(enum user user, uint64_t generation)
{
    Pb__Inquiry inquiry = PB__INQUIRY__INIT;
    inquiry.topic = PB__TOPIC__TRACE;
    inquiry.generation = generation;
    Pb__Request request = PB__REQUEST__INIT;
    request.version = SOCKET_VERSION;
    request.id = 1;
    request.kind_case = PB__REQUEST__KIND_INQUIRE;
    request.inquire = &inquiry;

    struct channel channel;
    assert_int_equal(seteuid(user_id(user)), 0);
    node_connect(0, &channel);
    assert_int_equal(seteuid(0), 0);
    CLEANUP(message_free) Pb__Reply *reply = channel_ask(&channel, &request, -1, NULL);
    channel_close(&channel);

    assert_int_equal(reply->inquire->n_nodes, 2);
    return reply->inquire->nodes[0]->n_tracks + reply->inquire->nodes[1]->n_tracks;
}

TEST(only_its_owner_gets_a_groups_tracks)
{
    cluster_start((struct cluster_options){.nodes = 2});
    struct job *job = job_start_as(FIRST_USER, "01", stay, NULL);
    job_await(job, job->size);
    CLEANUP(message_free) Pb__Reply *listed = node_ask(0, PB__REQUEST__KIND_GROUPS);

    assert_int_equal(tracks_told_to(SECOND_USER, listed->groups->groups[0]->generation), 0);
    assert_int_equal(tracks_told_to(FIRST_USER, listed->groups->groups[0]->generation), 4);
    job->count++;
    job_finish(job);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {CLUSTER_TEST(only_its_owner_gets_a_groups_tracks)};
    require_two_users();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
