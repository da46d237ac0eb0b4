# The table of tests/bench/choice, from its records. $choices has what explain says of each tuned call.
def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def left($width): tostring | . + " " * ([$width - length, 1] | max);
def right($width): tostring | " " * ([$width - length, 1] | max) + .;
def hundredths: . * 100 | round | "\(. / 100 | floor).\(. % 100 + 100 | tostring[1:])";
# The machine's speed drifts, so two jobs are compared round by round.
def over($other): [.times, $other.times] | transpose | map(.[0] / .[1]) | median;

($sizes | split(",")) as $sizes
| [.[] | . as $record | .sizes | split(",") | to_entries[]
   | {size: .value, time: $record.job.results[.key].out_of_place.time_us} + ($record | {collective, algorithm, rule_only})]
| [group_by([.collective, .size, .algorithm])[] | .[0] + {times: map(.time), time: map(.time) | median}] as $times
| [$choices | to_entries[] | .value as $choice | $sizes[.key % ($sizes | length)] as $size
   | [$times[] | select(.collective == $choice.collective and .size == $size)] | sort_by(.time)
   | (.[] | select(.algorithm == "tuned")) as $tuned
   | map(select(.algorithm != "tuned") | .rival = ($one_sided == "yes" or (.rule_only | not)))
   | {$choice, $size, $tuned, forced: ., ratio: (map(select(.rival) as $rival | $tuned | over($rival)) | max)}]
| "",
  "COLLECTIVE        SIZE  RATIO  TUNED CHOICE (* by a rule)     FORCED, FASTEST FIRST (no rival in brackets)",
  (.[] | (.choice.collective | left(15)) + (.size | right(7)) + (.ratio | hundredths | right(7)) + "  "
     + ("\(.choice.algorithm)\(if .choice.rule then "*" else "" end) \(.tuned.time | round)" | left(31))
     + (.forced | map("\(.algorithm) \(.time | round)" as $text | if .rival then $text else "[\($text)]" end) | join(", "))),
  "",
  ([.[] | select(.choice.rule == null) | .choice.algorithm as $chosen
    | (.forced[] | select(.algorithm == $chosen)) as $same | .tuned | over($same) | [., 1 / .] | max]
   | select(length > 0)
   | "Noise: the model's choice and the same algorithm forced differ by \(median | hundredths) in the median,"
     + " and by \(max | hundredths) at worst."),
  (max_by(.ratio) as $worst
   | "\(map(select(.ratio <= 1.25)) | length) of \(length) within 25%; median ratio \(map(.ratio) | median | hundredths);"
     + " worst \($worst.ratio | hundredths), \($worst.choice.collective) at \($worst.size)")
