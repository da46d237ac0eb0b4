#!/bin/bash
# Completion, by typing at an interactive bash.
# shellcheck disable=SC2016 # the names are meant to look like shell code
# shellcheck source-path=SCRIPTDIR source=../cli/harness.sh
source "${0%/*}/../cli/harness.sh"
: "${BENCH:?}" "${SOURCE:?}"

readonly LIBRARY=/usr/share/bash-completion/bash_completion TAB=$'\t' INSERT_ALL=$'\e*' HOME_KEY=$'\001'

# Types a line, and leaves in the file out the words that the shell then reads in it, one to a line.
type_line() {
    [[ -f $LIBRARY ]] || skip "needs bash-completion"
    printf 'source %q; source %q\n' $LIBRARY "$SOURCE/client/completion/colld.bash" >bashrc
    rm -f out
    printf '%s\n' "$1$HOME_KEY>out printf '%s\\n' " |
        PATH=${COLLCTL%/*}:${COLLD%/*}:${BENCH%/*}:$PATH HOME=$PWD INPUTRC=/dev/null LC_ALL=C.UTF-8 TERM=dumb \
            timeout 60 setsid --wait bash --rcfile bashrc -i >screen 2>&1 || fail "$(<screen)"
}

# completes TYPED LAST_WORD
completes() {
    type_line "$1$TAB"
    [[ $(tail -n 1 out) == "$2" ]] || fail "\"$1\" became \"$(<out)\", which does not end in \"$2\": $(<screen)"
}

start_groups() {
    local name
    start_daemon
    for name; do
        COLLD_JOB=$name COLLD_RANK=0 COLLD_SIZE=1 "$RANK" stay >>sums &
    done
    eventually lines sums $#
}

test_every_verb_is_offered() {
    type_line "collctl $INSERT_ALL"
    collctl --help | sed -n '/^Verbs/,/^$/s/^  \([^ ]*\) .*/\1/p' | sort >verbs
    has verbs '^wait-ready$'
    holds verbs "$(tail -n +2 out | sort)"
    completes "collctl --socket status --json stra" stragglers
}

test_every_option_is_offered() {
    local command words
    for command in "$COLLD" "$BENCH" "$COLLCTL" "$COLLCTL run" "$COLLCTL explain"; do
        read -ra words <<<"$command"
        "${words[@]}" --help | grep -E '^ +-' | sed -E 's/^ +//; s/  .*//' | grep -oE -- '--[a-z_-]+' | sort >options
        type_line "${command##*/} --$INSERT_ALL"
        holds options "$(grep '^--' out | sort)"
    done
}

test_values_are_offered_by_their_kind() {
    touch "my settings"
    completes "colld --config my" "my settings"
    completes "colld --config=my" "--config=my settings"
    completes "colld --log-level w" warning
    completes "collctl keygen my" "my settings"
    completes "collctl why --user roo" root
    completes "collctl explain allred" allreduce
    completes "colld-bench -b 8 barr" barrier
    completes "colld-bench allreduce -d bf" bfloat16
    completes "colld-bench allreduce --op bx" bxor
    completes "colld-bench allreduce barr" barr
}

test_the_program_to_run_has_its_own_completion() {
    completes "collctl run -n 2 -- colld-be" colld-bench
    completes "collctl run --nodes=2 -n 2 -- colld-bench barr" barrier
    completes "collctl run -n 2 colld-bench barrier --pers" --persistent
}

test_groups_come_from_the_daemon_that_the_line_names() {
    start_groups train heat@5f0c/0.1 host:80 -dash
    completes "collctl why tr" train
    completes "collctl history -n 3 tr" train
    completes "collctl abort heat@5" heat@5f0c/0.1
    completes "collctl abort host:" host:80
    completes "collctl abort -- -d" -dash
    completes "collctl abort train tr" tr
    completes "collctl status tr" tr

    COLLD_SOCKET=$PWD/absent.sock
    completes "collctl why tr" tr
    ! grep 'no daemon' screen || fail "an error broke into the line"
    completes "collctl --socket colld.sock why tr" train
    completes "collctl why --socket=colld.sock tr" train
}

test_the_name_of_a_group_stays_text() {
    local name quote names=('a$(touch ran)' 'b`touch ran`' 'c; touch ran #' "d'; touch ran; '" 'e"; touch ran; "'
        'f[$(touch ran)]' 'g * ~ {1,2} & !! >ran' 'h\n\\ "name": "x' 'i größe 模型' '$(touch ran)')
    start_groups "${names[@]}"
    for name in "${names[@]:0:9}"; do
        for quote in '' \' \"; do
            completes "collctl abort $quote${name:0:1}" "$name"
        done
    done
    completes 'collctl abort c\;\ t' 'c; touch ran #'

    type_line "collctl abort $INSERT_ALL"
    printf '%s\n' "${names[@]}" | sort >names
    holds names "$(tail -n +3 out | sort)"
    [[ ! -e ran ]] || fail "a name was run"
}

test_names_may_part_at_a_quoted_character() {
    start_groups 'job one' 'job$two'
    completes "collctl why j$TAB\$" 'job$two'
    completes "collctl why j$TAB o" 'job one'
}

run_tests
