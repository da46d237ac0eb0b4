# Turns colld.h into scdoc: its comments as prose, and its declarations as they are.

/^typedef/ { started = 1 }
/^#if/ { started = 0 }
!started { next }

/^\/\*/ { in_comment = 1 }
in_comment {
    in_comment = !sub(/ *\*\/$/, "")
    sub(/^[\/ ]\* ?/, "")
    prose($0)
    next
}
/^$/ { prose(""); next }
{ code($0) }
