/* Inquiries from clients that do not behave like collctl, and about shared segments that hold nonsense. */
#include <signal.h>

#include "client/lib/op/group.h"
#include "tests/harness/job.h"

static Pb__Request request_for(Pb__Inquiry *inquiry)
{
    Pb__Request request = PB__REQUEST__INIT;
    request.version = SOCKET_VERSION;
    request.kind_case = PB__REQUEST__KIND_INQUIRE;
    request.inquire = inquiry;
    return request;
}

static Pb__Status inquire(struct channel *channel, Pb__Inquiry inquiry)
{
    return channel_request(channel, PB__REQUEST__KIND_INQUIRE, &inquiry, -1, NULL);
}

TEST(a_invalid_inquiry_is_refused)
{
    struct channel channel;
    Pb__Inquiry inquiries[] = {PB__INQUIRY__INIT, PB__INQUIRY__INIT, PB__INQUIRY__INIT};
    inquiries[0].topic = (Pb__Topic)-1;
    inquiries[1].calls = UINT32_MAX;
    inquiries[2].topic = PB__TOPIC__ABORT;

    cluster_start((struct cluster_options){.nodes = 1});
    node_connect(0, &channel);
    for (size_t i = 0; i < LENGTH(inquiries); i++)
        assert_int_equal(inquire(&channel, inquiries[i]), PB__STATUS__ARGUMENT);
    assert_int_equal(inquire(&channel, (Pb__Inquiry)PB__INQUIRY__INIT), PB__STATUS__OK);
    channel_close(&channel);
    cluster_stop();
}

/* The first waits for a frozen node. */
TEST(a_client_gets_one_inquiry_at_a_time_and_may_hang_up_on_it)
{
    struct channel channel;
    Pb__Inquiry inquiry = PB__INQUIRY__INIT;
    Pb__Request request = request_for(&inquiry);

    cluster_start((struct cluster_options){.nodes = 2});
    node_connect(0, &channel);
    kill(cluster.nodes[1].pid, SIGSTOP);
    assert_int_equal(channel_queue(&channel, &request.base, -1), 0);
    assert_int_equal(inquire(&channel, inquiry), PB__STATUS__LIMIT);
    channel_close(&channel);

    kill(cluster.nodes[1].pid, SIGCONT);
    node_connect(0, &channel);
    assert_int_equal(inquire(&channel, inquiry), PB__STATUS__OK);
    channel_close(&channel);
    cluster_stop();
}

/* With no ring of the doorbell, only an inquiry reads these. */
static void scribble_posts(struct rank *rank)
{
    const struct group_shm *shm = &rank->group->shm;
    for (uint64_t call = 1; rank->rank == 0 && call <= 256; call++) {
        struct slot *slot = shm_slot(shm, 0, call);
        memset(slot, (int)call, sizeof(*slot));
        slot->signature.fault &= 1;
        slot->call = call;
    }
    shm_member_area(shm, 0)->lateness = UINT64_MAX;
    rank->job->count++;
    job_await(rank->job, 3);
}

TEST(garbage_on_a_shm_is_shown_as_bad_calls_of_a_possible_age)
{
    struct channel channel;
    cluster_start((struct cluster_options){.nodes = 1});
    struct job *job = job_start("00", scribble_posts, NULL);
    job_await(job, 2);

    Pb__Inquiry inquiry = PB__INQUIRY__INIT;
    inquiry.topic = PB__TOPIC__HISTORY;
    inquiry.name = job->name;
    inquiry.calls = 1024;
    Pb__Request request = request_for(&inquiry);
    node_connect(0, &channel);
    CLEANUP(message_free) Pb__Reply *reply = channel_ask(&channel, &request, -1, NULL);
    channel_close(&channel);

    const Pb__Finding *group = reply->inquire->groups[0];
    assert_int_equal(group->ranks[0]->n_calls, 256);
    assert_int_equal(group->ranks[0]->lateness_percent, 100);
    for (size_t i = 0; i < 255; i++)
        assert_true(group->ranks[0]->calls[i]->bad && group->ranks[0]->calls[i]->age_ms <= group->age_ms);
    job->count++;
    job_finish(job);
    cluster_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_invalid_inquiry_is_refused),
        CLUSTER_TEST(a_client_gets_one_inquiry_at_a_time_and_may_hang_up_on_it),
        CLUSTER_TEST(garbage_on_a_shm_is_shown_as_bad_calls_of_a_possible_age),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
