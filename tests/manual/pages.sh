#!/bin/bash
# The man pages as man shows them, and the reference of the settings.
# shellcheck source-path=SCRIPTDIR source=../cli/harness.sh
source "${0%/*}/../cli/harness.sh"
: "${BENCH:?}" "${SOURCE:?}" "${PAGES:?}"

# Leaves a page in the file out, with a paragraph on each line.
show() {
    [[ -f $PAGES/$1 && $(command -v man) ]] || skip "needs scdoc and man"
    LC_ALL=C.UTF-8 MANWIDTH=${2-2000} exits 0 man --warnings --local-file "$PAGES/$1"
}

# mentions FILE: has each line of the input, of which there must be some.
mentions() {
    local text count=0
    while read -r text; do
        grep -qwF -- "$text" "$1" || fail "$1 lacks \"$text\": $(<"$1")"
        ((++count))
    done
    ((count)) || fail "nothing to look for"
}

# Prints the options of a command, and the first words of what each does.
options_of() {
    "$@" --help | grep -E '^ +-' | sed -E 's/^ +//; s/  +/\n/g'
}

keys() {
    "$COLLD" --check-config --config /dev/null | sed -n 's/ =.*//p'
}

test_every_page_is_free_of_warnings_and_has_a_whatis_entry() {
    local page
    for page in "$SOURCE"/docs/man/*.scd; do
        page=$(basename "$page" .scd)
        show "$page" 80
        holds err ""
        ! grep -E '@[A-Z]+@|```' out || fail "$page shows its markup"
        exits 0 lexgrog "$PAGES/$page"
        has out ": \"${page%.*} - [a-z]"
    done
}

test_the_pages_of_programs_have_every_option() {
    show colld.8
    options_of "$COLLD" | mentions out
    show colld-bench.1
    options_of "$BENCH" | mentions out
    has out 'Collectives: .* reduce_scatter '
}

test_the_page_of_collctl_has_every_verb_with_its_options_and_example() {
    local verb
    show collctl.1
    options_of collctl | mentions out
    has out '^   wait-ready$'
    for verb in $(collctl --help | sed -n '/^Verbs/,/^$/s/^  \([^ ]*\) .*/\1/p'); do
        has out "^   $verb\$"
        options_of collctl "$verb" | mentions out
        collctl "$verb" --help | sed -n '/^Example/,/^$/s/^  //p' | mentions out
    done
}

test_the_page_of_the_settings_has_every_key_and_default() {
    show colld.conf.5
    "$COLLD" --check-config --config /dev/null | grep . | mentions out
}

test_the_reference_has_every_key_and_says_whether_a_reload_applies_it() {
    sed '/^## Reloading/,/^## /d' "$SOURCE/docs/configuration.md" | grep '^|' >tables
    keys | mentions tables
    sed -n '/^## Reloading/,/^## /p' "$SOURCE/docs/configuration.md" | grep '^|' >reloading
    "$COLLD" --check-config --config /dev/null | sed '/^\[\(tuning\|limits\)\]/,/^$/d' | sed -n 's/ =.*//p' |
        mentions reloading
}

test_the_pages_of_the_libraries_have_every_function_and_variable() {
    show libcolld.3
    grep -ohE '\bcolld_[a-z_]+\(' "$SOURCE/client/include/colld.h" | tr -d '(' | mentions out
    grep -rohE '"COLLD_[A-Z]+"' "$SOURCE/client/lib" "$SOURCE/proto" | tr -d '"' | mentions out
    show colld-mpi.7
    grep -rohE '"COLLD_[A-Z]+"' "$SOURCE/client/mpi" | tr -d '"' | mentions out
}

run_tests
