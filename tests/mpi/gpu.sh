#!/bin/bash
# Collectives on GPU memory give the right results.
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"

test_random_calls_and_derived_types_are_right_on_any_kind_of_memory() {
    ROUNDS=40 behaves 3 random_calls_on_gpu
}

test_user_defined_ops_and_pairs_are_right_on_device_memory() {
    behaves 3 reductions_on_gpu
}

run_in_labs "$@"
