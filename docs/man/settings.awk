# Turns the example colld.conf, where a comment stands above the keys that it explains, into scdoc.

function end_paragraph(    i) {
    if (keys != "")
        term(keys)
    for (i = 1; i <= count; i++) {
        if (comments[i] ~ /^ /)
            print "\n\t" escaped(comments[i]) "\n"
        else if (keys != "")
            definition(comments[i])
        else
            prose(comments[i])
    }
    prose("")
    keys = ""
    count = 0
}

/^#?\[/ { sub(/^#/, ""); print "## " $0 "\n"; in_section = 1; next }
!in_section { next }
/^# / { comments[++count] = substr($0, 3); next }
/^#/ { keys = keys (keys == "" ? "" : "; ") substr($0, 2); next }
{ end_paragraph() }
END { end_paragraph() }
