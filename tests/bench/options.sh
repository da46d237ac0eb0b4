# shellcheck shell=bash
# The options of a benchmark whose opening comment is its help. `option` has their names and defaults.

declare -A option
readonly number='[1-9][0-9]*'

print_help() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

refuse() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# BUILD [OPTION]...: sets `build` too.
read_options() {
  [[ -d ${1-} ]] || refuse "the first argument is the build directory, which ./dev bench passes"
  # shellcheck disable=SC2034
  build=$(realpath "$1")
  shift
  while (($#)); do
    [[ $1 != --help ]] || { print_help && exit; }
    [[ $1 != --newest-mpi ]] || refuse "--newest-mpi must come straight after ./dev bench"
    [[ $1 == --?* && -v option[${1#--}] ]] || refuse "unknown argument \"$1\"; see --help"
    (($# >= 2)) || refuse "$1 needs a value"
    option[${1#--}]=$2
    shift 2
  done
}

# NAME WHAT PATTERN
require_form() {
  [[ ${option[$1]} =~ ^($3)$ ]] || refuse "--$1 takes $2, not \"${option[$1]}\""
}

# NAME...
require_numbers() {
  local name
  for name; do
    require_form "$name" 'a number from 1' "$number"
  done
}

# NAME WHAT PATTERN
require_list() {
  require_form "$1" "$2, with commas between" "($3)(,($3))*"
}

# "KNOWN..." NAME...
require_among() {
  local name
  for name in "${@:2}"; do
    [[ " $1 " == *" $name "* ]] || refuse "\"$name\" is not one of: $1"
  done
}
