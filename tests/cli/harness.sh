# shellcheck shell=bash
# Runs a script's test_* functions, each in a directory of its own, and reports them in TAP.
: "${COLLCTL:?}" "${COLLD:?}" "${RANK:?}"

readonly SKIPPED=77

collctl() {
    "$COLLCTL" "$@"
}

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "$*" >&2
    exit $SKIPPED
}

# exits STATUS COMMAND...: leaves the command's output in the files out and err.
exits() {
    local status=0
    "${@:2}" >out 2>err || status=$?
    ((status == $1)) || fail "${*:2}: exit status $status, not $1: $(cat out err)"
}

# ends STATUS PID: the same for a background job.
ends() {
    local status=0
    wait "$2" || status=$?
    ((status == $1)) || fail "exit status $status, not $1"
}

# has FILE PATTERN
has() {
    grep -Eq -- "$2" "$1" || fail "no /$2/ in $1: $(cat "$1")"
}

# holds FILE TEXT
holds() {
    [[ $(<"$1") == "$2" ]] || fail "$1 is not \"$2\" but: $(cat "$1")"
}

# refuses PATTERN ARGUMENT...: collctl must reject the arguments as bad usage.
refuses() {
    exits 2 collctl "${@:2}"
    has err "^collctl: .*$1"
    holds out ""
}

# json [JQ_OPTION...] FILTER: FILTER must be true of the file out.
json() {
    [[ $(jq "$@" out) == true ]] || fail "not $*: $(cat out)"
}

# answers VERB FILTER: whether the filter is true of the daemon's answer now.
answers() {
    [[ $(collctl --json "$1" | jq "$2") == true ]]
}

# on_terminal COMMAND...: leaves all that it shows in the file screen.
on_terminal() {
    TERM=${TERMINAL:-xterm} SHELL=$BASH script --quiet --return --command "$(printf '%q ' "$@")" /dev/null >screen
}

# lines FILE COUNT
lines() {
    [[ -f $1 ]] && (($(wc -l <"$1") == $2))
}

is_gone() {
    ! grep -Eqs '^State:\s+[^Z[:space:]]' "/proc/$1/status"
}

eventually() {
    local deadline=$((SECONDS + ${PATIENCE-30}))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never true: $*"
        sleep 0.05
    done
}

# A daemon with no cluster, at $COLLD_SOCKET, which reads $CONFIG if that is set. Sets `daemon` to its pid.
start_daemon() {
    "$COLLD" --config "${CONFIG:-/dev/null}" --socket "$COLLD_SOCKET" --name solo --log-level warning &
    # shellcheck disable=SC2034 # for the caller
    daemon=$!
    collctl wait-ready
}

# Sets the array `nobody` to a prefix that runs a command as another user, who may write here.
find_another_user() {
    nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    "${nobody[@]}" "$COLLCTL" --version >/dev/null || skip "needs root, and a build that others can read"
    chmod 1777 . "$TMPDIR"
}

end_jobs() {
    local pid
    for pid in $(jobs -p); do
        kill -KILL "$pid" || true
    done 2>/dev/null
    wait 2>/dev/null
}

# No test can reach a daemon but its own.
run_test() {
    set -euo pipefail
    trap end_jobs EXIT
    cd "$2"
    export COLLD_SOCKET=$2/colld.sock TMPDIR=$2/tmp
    unset CONFIG NO_COLOR
    mkdir "$TMPDIR"
    "$1"
}

run_tests() {
    local tests test directory name log
    mapfile -t tests < <(compgen -A function -X "!test_${ONLY:-*}" test_)
    echo "1..${#tests[@]}"
    for test in "${tests[@]}"; do
        directory=$(mktemp -d /tmp/colld-cli-XXXXXX)
        name=${test#test_}
        name=${name//_/ }
        log=$directory/test.log
        (run_test "$test" "$directory") </dev/null >"$log" 2>&1
        case $? in
        0) echo "ok - $name" ;;
        "$SKIPPED") echo "ok - $name # SKIP $(tail -n 1 "$log")" ;;
        *) echo "not ok - $name" && sed 's/^/# /' "$log" ;;
        esac
        rm -rf "$directory"
    done
}
