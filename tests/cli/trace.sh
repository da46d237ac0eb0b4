#!/bin/bash
# collctl trace.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source "${0%/*}/cluster.sh"

readonly PARTS='
    def rows: [.traceEvents[] | select(.name == "thread_name")];
    def on($row): (rows[] | select(.args.name | startswith($row)) | .tid) as $tid | .traceEvents[] | select(.tid == $tid);
    def slices($row; $name): [on($row) | select(.name == $name)];
    def median: sort | .[length / 2 | floor];
    def nests: [.traceEvents[] | select(.ph == "X" and .args.call)] | group_by(.tid) |
        all(. as $row | all(range(1; length); $row[. - 1].ts + $row[. - 1].dur <= $row[.].ts + 0.0001));'

# shows FILTER: FILTER must be true of the timeline.
shows() {
    [[ $(jq "$PARTS $1" trace.json) == true ]] || fail "not $1: $(head -c 4000 trace.json)"
}

# start_job NODE NODE: rank 1 is the late one.
start_job() {
    start_rank "$1" 0/2 repeat=0
    start_rank "$2" 1/2 repeat=20
    eventually finds '.state == "running"'
}

test_on_one_node_ranks_have_rows_with_fine_times() {
    job='a "b" \ é'
    start_nodes 1
    start_job 0 0
    exits 0 collctl trace "$job" -o trace.json -n 20 --time 1min --json
    json '. == {file: "trace.json", nodes: 1, ranks: 2, calls: 20, missed: 0, clock_error_ns: 0}'
    shows '.otherData.group == "a \"b\" \\ é" and (rows | length) == 3 and nests'
    shows 'slices("rank 0"; "allreduce") | length == 20 and all(.args.bytes == 4000)'
    shows 'slices("rank 1"; "arrival") | length == 20 and (map(.ts % 1000) | unique | length) > 10'
    shows 'slices("rank 0"; "wait") | length > 10 and (map(.args.for_rank) | median) == 1'
    shows 'slices("rank 1"; "transfer") | length > 10'
}

test_nodes_whose_clocks_differ_line_up() {
    unshare --time true || skip "needs a time namespace"
    local later=(unshare --time --monotonic 86400)
    start_nodes 3
    restart_node 1 "${later[@]}"
    start_rank 0 0/2 repeat=0
    user=("${later[@]}")
    start_rank 1 1/2 repeat=20
    eventually finds '.state == "running"'
    exits 0 collctl trace "$job" -o trace.json -n 20 --time 1min --json
    json '.nodes == 2 and .clock_error_ns > 0'
    shows "[.traceEvents[] | select(.name == \"process_name\").args.name] == [\"${nodes[0]}\", \"${nodes[1]}\"] and nests"
    shows 'slices("colld"; "agreement") | length > 20'
    # No rank ends a call before every rank has made it.
    shows '(2 * .otherData.clock_error_ns / 1000) as $error | slices("rank"; "allreduce") | group_by(.args.call) |
        map(select(length == 2)) | length > 10 and all((map(.ts) | max) <= (map(.ts + .dur) | min) + $error)'
}

test_calls_in_flight_together_do_not_overlap_in_a_row() {
    start_nodes 1
    start_rank 0 0/2 overlap=5
    start_rank 0 1/2 overlap=5
    eventually finds '.state == "running"'
    exits 0 collctl trace "$job" -o trace.json -n 40 --time 1min
    has out "^wrote 40 calls of 2 ranks"
    shows 'nests and (slices("colld"; "allreduce") | length) > 20'
}

test_a_second_trace_has_only_new_calls() {
    start_nodes 1
    start_job 0 0
    collctl trace "$job" -o trace.json -n 3 --time 1min
    local last
    last=$(jq "$PARTS"'slices("rank 0"; "arrival")[-1].args.call' trace.json)
    collctl trace "$job" -o trace.json -n 3 --time 1min
    shows "slices(\"rank 0\"; \"arrival\")[0].args.call > $last"
}

test_a_job_too_quick_to_follow_says_what_was_missed() {
    start_nodes 1
    start_rank 0 0/1 burst=100000000000
    eventually finds '.state == "running"'
    exits 0 collctl trace "$job" -o trace.json -n 5000 --time 1min --json
    json '.calls == 5000'
    shows "nests and (slices(\"rank 0\"; \"arrival\") | .[-1].args.call - .[0].args.call + 1 - length) == $(jq .missed out)"
}

test_an_interrupt_or_the_end_of_the_group_leaves_a_whole_file() {
    start_nodes 1
    start_job 0 0
    for ending in interrupt group; do
        : >screen
        on_terminal bash -c 'echo $$ >pid; exec "$@"' - "$COLLCTL" trace "$job" -o trace.json --time 1h -n 1000000 &
        eventually grep -Eq ', [1-9][0-9]* calls' screen
        if [[ $ending == interrupt ]]; then kill -TERM "$(<pid)"; else kill "${pids[@]}"; fi
        ends 0 $!
        shows 'slices("rank 0"; "arrival") | length > 0'
    done
}

test_a_group_that_makes_no_call_gives_empty_rows() {
    start_nodes 1
    start_rank 0 0/1 $STAY
    eventually finds '.state == "running"'
    exits 0 collctl trace "$job" -o trace.json --time 0
    has out "no call has ended"
    shows '(rows | length) == 2 and all(.traceEvents[]; .ph == "M")'
    refuses "needs -o FILE" trace "$job"
    exits 1 collctl trace "$job" -o absent/trace.json
    has err "cannot write absent/trace.json"
    exits 1 collctl trace "$job" -o /dev/full --time 0
    has err "No space left"
}

test_the_group_of_another_user_is_not_found() {
    find_another_user
    start_nodes 1
    start_job 0 0
    exits 4 "${nobody[@]}" "$COLLCTL" trace "$job" -o trace.json
    exits 5 "${nobody[@]}" "$COLLCTL" trace "$job" -o trace.json --user 0
    [[ ! -e trace.json ]]
}

run_tests
