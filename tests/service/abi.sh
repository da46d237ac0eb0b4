#!/bin/bash
# The library at $LIBRARY still serves programs that were built against libcolld.abi. Additions pass.
#
# To make an addition part of the promise:  LIBRARY=build/client/lib/libcolld.so tests/service/abi.sh --record
here=$(dirname "$(realpath "$0")")
readonly here baseline=$here/libcolld.abi
COLLCTL=unused COLLD=unused RANK=unused
# shellcheck source=../cli/harness.sh
. "$here/../cli/harness.sh"

describe() {
    abidw --headers-dir "$here/../../client/include" --drop-private-types --exported-interfaces-only \
        --drop-undefined-syms --type-id-style hash \
        --no-{architecture,corpus-path,comp-dir-path,elf-needed,show-locs,parameter-names} --short-locs "${LIBRARY:?}"
}

# compare BASELINE: abidiff's status has 4 for a change, and 8 too if it is sure that the change breaks programs.
compare() {
    describe >now.abi
    grep -q '<function-decl' now.abi || skip "the library was built without -g"
    abidiff --no-added-syms --no-default-suppression "$1" now.abi
}

# had SED_SCRIPT: makes old.abi, the baseline of a made-up earlier library.
had() {
    sed -E "$1" "$baseline" >old.abi
    ! cmp -s "$baseline" old.abi || fail "$1 changes nothing"
}

test_the_library_keeps_the_baseline() {
    compare "$baseline"
}

test_a_new_function_or_constant_passes() {
    had "/<elf-symbol name='colld_probe'/d; /<function-decl name='colld_probe'/,/<\/function-decl>/d; /'COLLD_MAXLOC'/d"
    compare old.abi
}

breaks() {
    compare "$baseline"
    had "$2"
    exits "$1" compare old.abi
    has out "$3"
}

test_a_lost_function_fails() {
    breaks 12 's/colld_probe/colld_lost/g' 'Removed function'
}

test_a_new_parameter_fails() {
    breaks 4 "/<function-decl name='colld_rank'/{n;d}" 'parameter 1 .* was added'
}

test_a_renumbered_constant_fails() {
    breaks 4 "s/('COLLD_FLOAT32' value=)'[0-9]+'/\1'99'/" COLLD_FLOAT32
}

if [[ ${1-} == --record ]]; then describe >"$baseline"; else run_tests; fi
