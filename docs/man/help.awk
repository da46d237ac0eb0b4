# Turns --help into scdoc.

/^Options:/ { next }
/^Examples?:/ { in_example = 1; prose($0); next }
in_example && /^  / { code($0); next }
{ in_example = 0 }

/^Usage: / { sub(/^Usage: /, ""); sub(/ +$/, ""); term($0); next }

# Two spaces part an option from its meaning.
/^ +-/ {
    sub(/^ +/, "")
    gap = index($0 "  ", "  ")
    term(substr($0, 1, gap - 1))
    definition(substr($0, gap))
    next
}
/^ / { definition($0); next }
/^[A-Z][a-z]+: / { prose("") }
{ prose($0) }
