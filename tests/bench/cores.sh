# shellcheck shell=bash
# Lists in `cores` the CPUs that this shell may use.
# shellcheck disable=SC2034
mapfile -t cores < <(taskset --cpu-list --pid $$ | sed 's/.*: //; s/,/\n/g' |
  awk -F- '{ for (core = $1; core <= $NF; core++) print core }')
