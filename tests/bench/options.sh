# shellcheck shell=bash
# The options of a benchmark whose opening comment is its help. `option` has their names and defaults.

declare -A option

print_help() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

refuse() {
  echo "${0##*/}: $*" >&2
  exit 2
}

read_options() {
  while (($#)); do
    [[ $1 != --help ]] || { print_help && exit; }
    [[ $1 != --newest-mpi ]] || refuse "--newest-mpi must come straight after ./dev bench"
    [[ $1 == --?* && -v option[${1#--}] ]] || refuse "unknown argument \"$1\"; see --help"
    (($# >= 2)) || refuse "$1 needs a value"
    option[${1#--}]=$2
    shift 2
  done
  [[ ${option[rounds]} =~ ^[1-9][0-9]*$ ]] || refuse "--rounds takes a number from 1, not \"${option[rounds]}\""
}

# "KNOWN..." NAME...
require_among() {
  local name
  for name in "${@:2}"; do
    [[ " $1 " == *" $name "* ]] || refuse "\"$name\" is not one of: $1"
  done
}
