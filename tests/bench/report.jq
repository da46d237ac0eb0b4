# The tables that compare prints. A record is {contender, size, time}, one for each round.

# The least geometric mean of the ratios, for colld on shared buffers.
def speed_targets: {allreduce: {"1x2": 1.5, "2x1": 0.9, "2x4": 2}};

def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def geometric_mean: map(log) | add / length | exp;
def is_ours: .contender | startswith("colld");

def fixed($places):
  (fabs * pow(10; $places) | round | tostring) as $digits
  | ("0" * ($places + 1 - ($digits | length)) + $digits) as $padded
  | (if . < 0 then "-" else "" end) + if $places == 0 then $padded else "\($padded[:-$places]).\($padded[-$places:])" end;
def three_figures: fixed(if . < 10 then 2 elif . < 100 then 1 else 0 end);
def size_name:
  if . > 0 and . % 1048576 == 0 then "\(. / 1048576) MiB" elif . > 0 and . % 1024 == 0 then "\(. / 1024) KiB" else "\(.) B" end;

def row($width; $name; $cells): $name + " " * ($width - ($name | length)) + ($cells | map(" " * (10 - length) + .) | add);
def verdict($target; $met): "   target \($target): \(if $met then "met" else "MISSED" end)";

# From records to [{contender, times}], with the median for each size in ascending order.
def medians: group_by(.contender) | map({contender: .[0].contender, times: group_by(.size) | map(map(.time) | median)});

def ratio_row($best; $target):
  ([$best, .times] | transpose | map(.[0] / .[1])) as $ratios
  | ($ratios | geometric_mean) as $mean
  | row(24; "ratio, \(.contender)"; $ratios + [$mean] | map(fixed(2) + "x"))
    + if .contender == "colld" and $target then verdict("\($target)x"; $mean >= $target) else "" end;

def speed($collective; $layout):
  (map(.size) | unique | map(size_name)) as $sizes
  | medians
  | (map(select(is_ours | not).times) | transpose | map(min)) as $best
  | "",
    row(24; $layout; $sizes + ["geomean"]),
    (.[] | row(24; .contender; .times + [.times | geometric_mean] | map(three_figures))),
    (.[] | select(is_ours and $best != []) | ratio_row($best; speed_targets[$collective][$layout]));

def overlap: medians[] | row(24; .contender; [.times[0] / 1000 | fixed(1)]) + " ms";

# From nanoseconds of CPU time, one figure for each daemon.
def idle_share($seconds):
  (max / 1e7 / $seconds) as $percent
  | row(44; "share of a core, idle for \($seconds) s"; [$percent | fixed(3)]) + " % " + verdict("0.1%"; $percent < 0.1);

# From samples in /proc's kB.
def memory($name; $target):
  (max * 1024 / 1e6) as $megabytes
  | row(44; $name; [$megabytes | fixed(1)]) + " MB" + if $target then verdict("\($target) MB"; $megabytes < $target) else "" end;

# From colld-bench's JSON, one for each round.
def rails($layout; $megabits):
  (map(select(.wrong == 0).results[0] | .size * 8 / (.in_place // .out_of_place).time_us) | sort | .[length / 2 | floor]) as $rate
  | (100 * $rate / $megabits) as $percent
  | row(24; $layout; [$rate | fixed(0)]) + " Mbit/s, \($percent | fixed(1))% of their sum" + verdict("85%"; $percent >= 85);
