#!/bin/bash
# Runs the commands of docs/tutorial.md, and compares their output with the page.
#
# In a "console" block, a line that starts with "$ " is a command, and the lines after it are its output.
# Other blocks, such as the installation, are not run. The build's programs are used instead.
# shellcheck source-path=SCRIPTDIR source=../cli/harness.sh
source "${0%/*}/../cli/harness.sh"
: "${SOURCE:?}" "${HELLO:?}" "${FAULTS:?}"

readonly TUTORIAL=$SOURCE/docs/tutorial.md

# Masks what differs between runs or machines: pids, users, paths, ports, versions, times and the widths of columns.
mask() {
    sed -E 's/ +/ /g; s/^ //; s/ $//
        s/\(pid [0-9]+ /(pid PID /g
        s/^([0-9]+ node1) [0-9]+ /\1 PID /
        s/(group "[a-z]+" of) [^ :]+/\1 USER/
        s/user [0-9]+ /user UID /
        s|, at .*/docs/examples/|, at SOURCE/|
        s/127\.0\.0\.1:[0-9]+/ADDRESS/g
        s/\b[0-9]+\.[0-9]+\.[0-9]+\b/VERSION/g
        s/\b[0-9]+(\.[0-9]+)? ?(ns|us|ms|s)\b/TIME/g'
}

# read_page PAGE: sets the arrays `commands` and `outputs`.
read_page() {
    local line inside=false
    commands=() outputs=()
    while IFS= read -r line; do
        if [[ $line == '```console' ]]; then
            inside=true
        elif [[ $line == '```' ]]; then
            inside=false
        elif $inside && [[ $line == '$ '* ]]; then
            commands+=("${line#'$ '}") outputs+=("")
        elif $inside; then
            outputs[-1]+=$line$'\n'
        fi
    done <"$1"
    ((${#commands[@]})) || fail "$1 has no commands"
}

# prints COMMAND OUTPUT: runs the command in this shell, so that its variables and background jobs persist.
# The page does not show exit statuses, and several of its commands fail on purpose.
prints() {
    eval "$1" >printed 2>&1 || true
    # Process substitution would overwrite $!, which the page's next command may read.
    printf %s "$2" | mask >expected
    mask <printed | diff --unified --label page --label actual expected - >difference
}

# follow PAGE: fails at the first command whose output differs from the page.
follow() {
    local commands outputs step deadline
    read_page "$1"
    ln -sf "$HELLO" hello
    ln -sf "$FAULTS" faults
    PATH=${COLLCTL%/*}:${COLLD%/*}:$PATH
    # With the harness's function, "collctl run ... &" would be a subshell, and killing it would leave the job.
    unset -f collctl

    for step in "${!commands[@]}"; do
        deadline=$((SECONDS + 30))
        until prints "${commands[step]}" "${outputs[step]}"; do
            # A reader waits before asking why. The test asks again until the job has reached that state.
            if [[ ${commands[step]} != 'collctl why'* ]] || ((SECONDS >= deadline)); then
                fail "\$ ${commands[step]}"$'\n'"$(<difference)"
            fi
            sleep 0.2
        done
    done
}

# notices SED_SCRIPT PATTERN: a copy of the page with this edit fails, and the report matches the pattern.
notices() {
    sed "$1" "$TUTORIAL" >wrong.md
    if (trap end_jobs EXIT && follow wrong.md) 2>report; then
        fail "the page still passes after $1"
    fi
    has report "$2"
}

test_every_command_prints_what_the_page_shows() {
    follow "$TUTORIAL"
}

test_a_wrong_number_on_the_page_is_noticed() {
    notices 's/passed 1000 float32/passed 1001 float32/' '^-rank 0: .* passed 1001 float32'
}

test_a_missing_line_on_the_page_is_noticed() {
    notices '/^rank 3 of 4/d' '^\+rank 3 of 4'
}

test_a_wrong_command_on_the_page_is_noticed() {
    notices 's/--nodes 2/--hosts 2/' '^\+collctl: .*--hosts'
}

run_tests
