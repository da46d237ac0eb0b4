#!/bin/bash
# Calls that take gigabytes.
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"
time_limit=500

test_a_strided_type_may_hold_over_2_gib() {
    behaves 2 huge_type
}

run_in_labs "$@"
