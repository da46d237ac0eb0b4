#!/bin/bash
# Fortran programs, in each of MPI's three bindings.
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"

# fortran_runs RANKS PROGRAM
fortran_runs() {
    needs gfortran
    needs "mpif90.$FAMILY"
    start_daemons
    runs "$1" "${PROGRAMS:?}/$2-$FAMILY"
}

test_calls_through_mpif_h_are_offloaded() {
    fortran_runs 2 mpif-h
    reports_as_expected
}

test_calls_through_the_mpi_module_are_offloaded() {
    fortran_runs 3 use-mpi
    reports_as_expected
}

test_calls_through_mpi_f08_are_offloaded() {
    fortran_runs 2 use-mpi-f08
    holds out right
    has said '^colld: offloaded 7 of 7 '
    counts_agree
}

test_array_sections_and_persistent_requests_of_mpi_f08_are_offloaded() {
    fortran_runs 2 sections
    has said '^colld: offloaded (28 of 28|31 of 31) '
    counts_agree
}

test_a_c_program_may_call_an_mpi_f08_routine() {
    fortran_runs 2 mixed
    has said '^colld: offloaded 9 of 9 '
    counts_agree
}

test_one_job_may_have_a_c_program_and_an_mpi_f08_program() {
    needs gfortran
    needs "mpif90.$FAMILY"
    start_daemons
    on_rank 1 "exec ${PROGRAMS:?}/sum-of-ones-$FAMILY" "exec $RANK sum_of_ones"
    COLLD_REQUIRE=1 runs 2 "${by_rank[@]}"
    reports_as_expected
}

test_the_shim_of_the_other_family_says_so() {
    needs gfortran
    needs "mpif90.$FAMILY"
    start_daemons
    refuses_the_wrong_shim "${PROGRAMS:?}/use-mpi-$FAMILY"
}

run_in_labs "$@"
