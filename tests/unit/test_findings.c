/* The findings that a real job shows only for a moment, checked with made-up node reports. */
#include "daemon/analysis/findings.h"
#include "tests/harness/testing.h"

/* One rank's last call, on a node of its own. */
struct last_call {
    uint64_t call, age_ms;
    bool waits, stopped;
};

struct fake_node {
    Pb__CallView call, *calls;
    Pb__RankView rank, *ranks;
    Pb__GroupView group, *groups;
    Pb__NodeReport node_report;
};

static Pb__NodeReport *make_report(struct fake_node *node, uint32_t rank, struct last_call last_call)
{
    *node = (struct fake_node){PB__CALL_VIEW__INIT,  &node->call,  PB__RANK_VIEW__INIT,  &node->rank,
                               PB__GROUP_VIEW__INIT, &node->group, PB__NODE_REPORT__INIT};
    node->call.number = node->rank.posted = last_call.call;
    node->call.collective = "barrier";
    node->call.age_ms = last_call.age_ms;
    node->rank.rank = rank;
    node->rank.node = "n";
    node->rank.stopped = last_call.stopped;
    node->rank.waits_in = last_call.waits ? &node->call : NULL;
    node->rank.calls = &node->calls;
    node->group.generation = 1;
    node->group.size = 2;
    node->group.ranks = &node->ranks;
    node->node_report.groups = &node->groups;
    node->rank.n_calls = node->group.n_ranks = node->node_report.n_groups = 1;
    return &node->node_report;
}

static void check(struct last_call first, struct last_call second, const char *state, const char *words)
{
    struct fake_node nodes[2];
    Pb__NodeReport *node_reports[] = {make_report(&nodes[1], 1, second), make_report(&nodes[0], 0, first)};
    struct findings *findings =
        findings_new(&(struct evidence){.stuck_after = SECOND, .reports = node_reports, .report_count = 2});

    assert_int_equal(findings->message.n_groups, 1);
    assert_string_equal(findings->message.groups[0]->state, state);
    assert_contains(findings->message.groups[0]->summary, words);
    findings_free(findings);
}

TEST(a_call_is_stuck_only_once_it_has_waited_a_while)
{
    check((struct last_call){5, 999, .waits = true}, (struct last_call){4, .age_ms = 2000}, "running",
          "nothing is stuck: barrier #5 has waited 999 ms for rank 1");
    check((struct last_call){5, 1000, .waits = true}, (struct last_call){4, .age_ms = 2000}, "stuck",
          "barrier #5 has been stuck for 1.0 s, waiting for rank 1");
}

/* Two ranks that each receive from the other, in reports that may have been made `spread` apart. */
static void check_receives(uint64_t age_ms, int64_t spread, const char *state)
{
    struct fake_node nodes[2];
    Pb__NodeReport *reports[2];

    for (uint32_t rank = 0; rank < 2; rank++) {
        struct fake_node *node = &nodes[rank];
        reports[rank] = make_report(node, rank, (struct last_call){1, .age_ms = age_ms});
        node->call.direction = PB__CALL_VIEW__DIRECTION__RECEIVES;
        node->call.attention = PB__CALL_VIEW__ATTENTION__BLOCKED;
        node->call.addressed_case = PB__CALL_VIEW__ADDRESSED_PEER;
        node->call.peer = !rank;
        node->rank.mpi_calls = &node->calls;
        node->rank.n_mpi_calls = 1;
        node->rank.is_sole = node->rank.present = true;
    }
    struct findings *findings = findings_new(&(struct evidence){
        PB__TOPIC__WHY, .stuck_after = SECOND, .spread = spread, .reports = reports, .report_count = 2});
    assert_string_equal(findings->message.jobs[0]->state, state);
    findings_free(findings);
}

TEST(a_cycle_is_a_deadlock_only_if_its_waits_must_have_overlapped)
{
    check_receives(1200, MILLISECOND, "deadlocked");
    check_receives(1200, 1500 * MILLISECOND, "stuck");
    check_receives(2500, 1500 * MILLISECOND, "deadlocked");
}

TEST(a_long_call_that_all_work_on_is_not_stuck)
{
    check((struct last_call){5, 200000, .waits = true}, (struct last_call){5, 190000, .waits = true},
          "running", "barrier #5 has been under way for 3 min 20 s");
}

TEST(a_rank_that_is_catching_up_with_old_posts_is_not_stuck)
{
    check((struct last_call){5, 60000, .waits = true}, (struct last_call){4, .age_ms = 10}, "running",
          "has waited 10 ms for rank 1");
}

TEST(a_job_that_is_stopped_as_a_whole_is_stuck)
{
    check((struct last_call){5, 7200000, true, true}, (struct last_call){5, 7200000, true, true}, "stuck",
          "2 h 0 min, waiting for rank 0 (pid 0 on n), which has stopped in mid-call");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_is_stuck_only_once_it_has_waited_a_while),
        cmocka_unit_test(a_cycle_is_a_deadlock_only_if_its_waits_must_have_overlapped),
        cmocka_unit_test(a_long_call_that_all_work_on_is_not_stuck),
        cmocka_unit_test(a_rank_that_is_catching_up_with_old_posts_is_not_stuck),
        cmocka_unit_test(a_job_that_is_stopped_as_a_whole_is_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
