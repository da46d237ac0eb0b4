# The tables that compare and scale print. A record is {layout, collective, contender, size, time}, one for each round.

# The least geometric mean of an allreduce's ratios on each kind of buffer, and the least ratio in any cell.
def allreduce_targets: {
  "1x2": {colld: 2.0, "colld-heap": 1.6, cell: 1.1},
  "1x8": {colld: 3.5, "colld-heap": 3.0, cell: 1.8},
  "2x1": {colld: 1.1, "colld-heap": 0.95, cell: 0.65},
  "2x4": {colld: 3.5, "colld-heap": 3.0, cell: 1.5}
};
def others_targets: {"1x2": {"colld-heap": 1.4}, "2x4": {"colld-heap": 2.2}};
def pattern_targets: {bcast: 1, reduce: 1, "512 iallreduces": 3, "dup, allreduce, free": 0.6};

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

# Turns the records of one layout and collective into [{contender, ratios}], for each colld variant.
def ratios:
  medians
  | (map(select(is_ours | not).times) | transpose | map(min)) as $best
  | map(select(is_ours and $best != []) | {contender, ratios: [$best, .times] | transpose | map(.[0] / .[1])});

def ratio_row($targets):
  (.ratios | geometric_mean) as $mean
  | row(24; "ratio, \(.contender)"; .ratios + [$mean] | map(fixed(2) + "x"))
    + if $targets[.contender] | not then ""
      else verdict("\($targets[.contender])x"; $mean >= $targets[.contender])
        + verdict("\($targets.cell)x in each cell"; (.ratios | min) >= $targets.cell) end;

def speed:
  (if .[0].collective == "allreduce" then allreduce_targets[.[0].layout] else null end) as $targets
  | "",
    row(24; "\(.[0].layout) \(.[0].collective)"; (map(.size) | unique | map(size_name)) + ["geomean"]),
    (medians[] | row(24; .contender; .times + [.times | geometric_mean] | map(three_figures))),
    (ratios[] | ratio_row($targets));

# One mean over all of a layout's collectives and sizes.
def others:
  .[0].layout as $layout
  | "",
    (group_by(.collective) | map(ratios[]) | group_by(.contender)[]
     | (map(.ratios[]) | geometric_mean) as $mean
     | others_targets[$layout][.[0].contender] as $target
     | row(44; "\($layout), all of these, \(.[0].contender)"; [$mean | fixed(2) + "x"])
       + if $target then verdict("\($target)x"; $mean >= $target) else "" end);

def milliseconds($most):
  medians[]
  | (.times[0] / 1000) as $time
  | row(24; .contender; [$time | fixed(1)]) + " ms" + if .contender == "colld" then verdict("\($most) ms"; $time <= $most) else "" end;
def overlap: milliseconds(14);
def start: milliseconds(10);

# Between two hosts, each sends the whole size.
def filling($megabits):
  .[0].size as $bytes
  | medians[]
  | (100 * $bytes * 8 / .times[0] / $megabits) as $percent
  | row(24; .contender; [$percent | fixed(1)]) + " %" + if .contender == "colld" then verdict("90%"; $percent >= 90) else "" end;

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

def growth_heading: "", row(30; ""; ["time, us", "memory, MB", "sockets"] | map(" " + .));

# From records of {name, time, memory, sockets} for a small case and then a large one. A tenth is allowed for noise.
def growth($work):
  [(.[0].name, .[-1].name) as $name | map(select(.name == $name))
   | {$name, figures: map([.time, .memory * 1024 / 1e6, .sockets]) | transpose | map(median)}]
  | (map(.figures[:2]) | transpose | map(.[1] / .[0])) as $growth
  | "",
    (.[] | row(30; .name; (.figures[:2] | map(three_figures)) + [.figures[2] | tostring])),
    row(30; "growth"; ($growth | map(fixed(2) + "x")) + [""])
      + verdict("\($work | fixed(1))x"; $growth[0] <= 1.1 * $work and ($work == 1 or $growth[1] <= $work));

def quantile($part): sort | .[(length - 1) * $part | round];

# From the records of one name and size, each {tree, round, time}, to both trees' times and their ratio.
def comparison:
  def time_of($tree): map(select(.tree == $tree).time) | median;
  (group_by(.round) | map(time_of("other") / time_of("this"))) as $ratios
  | {size: .[0].size, this: time_of("this"), other: time_of("other"), ratio: ($ratios | median),
     noise: ((($ratios | quantile(0.75)) - ($ratios | quantile(0.25))) / 2)};

def against:
  group_by(.name)[]
  | (group_by(.size) | map(comparison)) as $cells
  | "",
    row(20; .[0].name; $cells | map(.size | size_name) + ["geomean"]),
    row(20; "other commit"; $cells | map(.other | three_figures)),
    row(20; "this tree"; $cells | map(.this | three_figures)),
    row(20; "ratio"; ($cells | map((if (.ratio - 1 | fabs) > 2 * .noise then "*" else "" end) + (.ratio | fixed(2))))
                     + [$cells | map(.ratio) | geometric_mean | fixed(2)]),
    row(20; "noise"; $cells | map(.noise | fixed(2)));

def time_of($contender): map(select(.contender == $contender).time) | median;

# From records of {name, contender, time}.
def patterns($layout):
  "",
  row(24; $layout; ["openmpi", "colld", "ratio"]),
  (group_by(.name)[]
   | (time_of("openmpi") / time_of("colld")) as $ratio
   | (if $layout == "2x1" then pattern_targets[.[0].name] else null end) as $target
   | row(24; .[0].name; ([time_of("openmpi"), time_of("colld")] | map(three_figures)) + [$ratio | fixed(2) + "x"])
     + if $target then verdict("\($target)x"; $ratio >= $target) else "" end);

# From records of {name, contender, round, time, share}.
def apps($heading):
  "",
  row(24; $heading; ["openmpi", "colld", "ratio", "noise", "in colls"]),
  (group_by(.name)[]
   | (group_by(.round) | map(time_of("openmpi") / time_of("colld"))) as $ratios
   | row(24; .[0].name;
         ([time_of("openmpi"), time_of("colld")] | map(fixed(3)))
         + [($ratios | median | fixed(2) + "x"), ($ratios | (quantile(0.75) - quantile(0.25)) / 2 | fixed(2)),
            (map(select(.contender == "openmpi").share) | 100 * median | fixed(0) + "%")]));
