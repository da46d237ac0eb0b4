# Draws compare's records of the allreduce as SVG: a panel for each layout, and a bar for each size and kind of buffer.
include "report";

def panel_width: 215;
def left: 44;
def kinds: [{contender: "colld", color: "#1f5fa8", name: "shared buffers"},
            {contender: "colld-heap", color: "#e08a1e", name: "heap buffers"}];

# The scale is logarithmic, from a quarter to eight, and a bar stops a little past those.
def y: 164 - 38 * ([[log2, -2.2] | max, 3.2] | min) | . * 10 | round / 10;

def text($x; $y; $anchor): "<text x='\($x)' y='\($y)' text-anchor='\($anchor)'>\(.)</text>";
def box($x; $y; $width; $height; $color): "<rect x='\($x)' y='\($y)' width='\($width)' height='\($height)' fill='\($color)'/>";

def grid($width):
  (0.25, 0.5, 1, 2, 4, 8) as $ratio
  | box(left; $ratio | y; $width - left; 1; if $ratio == 1 then "#222" else "#ddd" end),
    ("\($ratio)x" | text(left - 6; ($ratio | y) + 4; "end"));

def bar($x; $color): y as $top | (1 | y) as $base | box($x; [$top, $base] | min; 14; $top - $base | fabs * 10 | round / 10; $color);

def panel($x):
  (.[0].layout | split("x") | "\(.[0]) host\(if .[0] == "1" then "" else "s" end) x \(.[1])" | text($x + 100; 286; "middle")),
  (map(.size) | unique | to_entries[] | .key as $i | .value | size_name | text($x + 20 + 40 * $i; 266; "middle")),
  ((kinds | to_entries[]) as {key: $k, value: $kind}
   | ratios[] | select(.contender == $kind.contender).ratios | to_entries[]
   | .key as $i | .value | bar($x + 6 + 40 * $i + 14 * $k; $kind.color));

group_by(.layout)
| (left + length * panel_width) as $width
| "<svg xmlns='http://www.w3.org/2000/svg' width='\($width)' height='298' font-family='sans-serif' font-size='11'>",
  box(0; 0; $width; 298; "#fff"),
  ("Allreduce: the best rival's time over colld's. Above 1x, colld is faster." | text(left; 22; "start")),
  (kinds | to_entries[] | ($width - 240 + 120 * .key) as $x | .value | box($x; 12; 12; 12; .color), (.name | text($x + 17; 22; "start"))),
  grid($width),
  (to_entries[] | .key as $i | .value | panel(left + 8 + $i * panel_width)),
  "</svg>"
