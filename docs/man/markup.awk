# Writes plain text as scdoc.

function escaped(text) {
    gsub(/[\\*_`]/, "\\\\&", text)
    sub(/^ +/, "", text)
    return text ~ /^[][#|:;-]/ ? "\\" text : text
}

function end_code() {
    if (in_code)
        print "```\n"
    in_code = 0
}

function code(text) {
    if (!in_code)
        print "\n```"
    in_code = 1
    gsub(/[\\`]/, "\\\\&", text)
    print text
}

function prose(text) {
    end_code()
    print escaped(text)
}

function term(text) {
    end_code()
    print "\n*" escaped(text) "*"
}

# Belongs to the last term.
function definition(text) {
    if (text != "")
        print "\t" escaped(text)
}

END { end_code() }
