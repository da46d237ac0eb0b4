# shellcheck shell=bash
# Completion for collctl, colld and colld-bench, from what each says under --help.
# Names of groups are users' text. They go only through quoted expansions: never to compgen -W, eval or a subscript.

# Sets `plain` to a word without its quoting, and `open` to the quote or backslash that is still open at its end.
_colld_unquote() {
    local i character quote='' escape=''
    plain=''
    for ((i = 0; i < ${#1}; i++)); do
        character=${1:i:1}
        if [[ $escape ]]; then
            plain+=$character escape=''
        elif [[ $character == \\ && $quote != \' ]]; then
            escape=$character
        elif [[ $character == "$quote" ]]; then
            quote=''
        elif [[ ! $quote && $character == [\"\'] ]]; then
            quote=$character
        else
            plain+=$character
        fi
    done
    open=$quote$escape
}

# _colld_quote TEXT OPEN: prints the text so that it continues a word in which OPEN is open.
_colld_quote() {
    local quoted
    case $2 in
    \'*) quoted=${1//\'/"'\\''"} ;;
    \"*) quoted=$(sed 's/[\\"$`]/\\&/g; s/!/"\\!"/g' <<<"$1") ;;
    *) [[ ! $1 ]] || printf -v quoted %q "$1" ;;
    esac
    [[ $2 != *\\ ]] || quoted=${quoted#\\}
    # Readline leaves a word unclosed if it ends with the quote.
    [[ ! $2 == [\"\']* || $quoted != *"${2:0:1}" ]] || quoted+=${2:0:1}
    printf %s "${quoted-}"
}

# Prints the names of the daemon's groups, one to a line. They have no control characters, so JSON escapes only
# a quote and a backslash.
_colld_groups() {
    timeout 2 "$program" ${socket:+--socket "$socket"} groups --json 2>/dev/null |
        grep -oE '[{ ]"name": "([^"\\]|\\.)*"' | sed -E 's/^."name": "//; s/"$//; s/\\(.)/\1/g'
}

# Readline replaces only `tail`, the part of the word after an open quote or a character such as "@" or ":".
_colld_offer_groups() {
    local name plain open
    _colld_unquote "$cur"
    while IFS= read -r name; do
        [[ $name != "$plain"* ]] || COMPREPLY+=("$tail$(_colld_quote "${name:${#plain}}" "$open")")
    done < <(_colld_groups)
}

_colld_offer() {
    local word
    while read -r word; do
        [[ ! $word || $word != "$cur"* ]] || COMPREPLY+=("$word")
    done < <(tr -s ' ' '\n' <<<"$*")
}

# Prints the list that colld-bench's help has under a title.
_colld_bench_list() {
    "$bench" --help 2>/dev/null | sed -n "s/^$1: //p"
}

# Prints each option of $help on a line, with the name of its value if it has one: "-n RANKS", "--ranks RANKS".
_colld_options() {
    awk '/^ +-/ {
        sub(/^ +/, ""); sub(/  .*/, "")
        for (last = 1; $(last + 1) ~ /^-/; last++);
        value = $(last + 1) ~ /^[A-Z]/ ? $(last + 1) : ""
        for (i = 1; i <= last; i++) { sub(/,$/, "", $i); print $i, value }
    }' <<<"$help"
}

# Sets `value` to the name of an option's value, or fails if it takes none.
_colld_takes_value() {
    local option
    while read -r option value; do
        [[ $option != "$1" || ! $value ]] || return 0
    done < <(_colld_options)
    return 1
}

# Offers what --help calls by this name.
_colld_offer_kind() {
    case $1 in
    FILE | PATH) _filedir ;;
    USER) _colld_offer "$(compgen -u)" ;;
    GROUP | JOB) _colld_offer_groups ;;
    COLLECTIVE) _colld_offer "$(_colld_bench_list Collectives)" ;;
    TYPE*) _colld_offer "$(_colld_bench_list Types)" all ;;
    OP*) _colld_offer "$(_colld_bench_list Ops)" all ;;
    LEVEL) _colld_offer error warning info debug ;;
    KIND) _colld_offer shared heap ;;
    WHERE) _colld_offer out in both ;;
    esac
}

# Reads the words before the cursor into `operands`, `socket` and `options_ended`. With collctl, the first operand is
# a verb, which has a help of its own. Returns 1, with `i` at its name, if a program for collctl to run has begun.
_colld_read_words() {
    local plain open value
    for ((i = 1; i < cword; i++)); do
        if [[ ! $options_ended && ${words[i]} == -* ]]; then
            case ${words[i]} in
            --) options_ended=yes ;;
            --socket) _colld_unquote "${words[i + 1]}" && socket=${plain/#\~\//"$HOME/"} ;;
            --socket=*) _colld_unquote "${words[i]#*=}" && socket=$plain ;;
            esac
            ! _colld_takes_value "${words[i]}" || ((++i))
        elif [[ $help == *PROGRAM...* ]]; then
            return 1
        else
            operands+=("${words[i]}")
            [[ $help != *$'\nVerbs'* ]] || help=$("$program" "${words[i]}" --help 2>/dev/null)
        fi
    done
}

# Prints the name of the first operand in the help's usage line.
_colld_first_operand() {
    sed -E '1!d; s/\[OPTION[].]*//; s/[[ ]-+[a-z][a-z-]* [A-Z]+//g' <<<"$help" | grep -oE '\b[A-Z]{2,}\b' | head -n 1
}

_colld_complete() {
    # shellcheck disable=SC2034 # _init_completion sets split
    local cur prev words cword split
    _init_completion -s -n :@ || return

    local program=${1/#\~\//"$HOME/"} tail=$2 bench=colld-bench socket='' options_ended='' operands=() help value i
    [[ $program != *colld-bench ]] || bench=$program
    help=$("$program" --help 2>/dev/null)
    local verbs=0 # how many of the operands are verbs
    [[ $help != *$'\nVerbs'* ]] || verbs=1

    if ! _colld_read_words; then
        # Unlike `words`, COMP_WORDS is also split at "=", ":" and "@".
        local offset=$i
        while ((offset < COMP_CWORD)) && [[ ${COMP_WORDS[offset]} != "${words[i]}" ]]; do ((++offset)); done
        _command_offset "$offset"
    elif [[ ! $options_ended ]] && _colld_takes_value "$prev"; then
        _colld_offer_kind "$value"
    elif [[ ! $options_ended && $cur == -* ]]; then
        _colld_offer "$(_colld_options | grep -oE '^--[^ ]+')"
    elif ((${#operands[@]} < verbs)); then
        _colld_offer "$(sed -n '/^Verbs/,/^$/s/^  \([^ ]*\) .*/\1/p' <<<"$help")"
    elif [[ $help == *PROGRAM...* ]]; then
        _command_offset "$COMP_CWORD"
    elif ((${#operands[@]} == verbs)); then
        _colld_offer_kind "$(_colld_first_operand)"
    fi
}

complete -F _colld_complete collctl colld colld-bench
