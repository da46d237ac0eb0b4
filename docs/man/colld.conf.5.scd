colld.conf(5)

# NAME

colld.conf - settings of the collective offload daemon

# SYNOPSIS

_/etc/colld/colld.conf_

# DESCRIPTION

Every setting has a default, so a single machine needs no file. A cluster needs a cluster key, and either *nodes* or
*nodes_file*. All nodes of a cluster can use the same file.

The file is UTF-8. Each _key_ = _value_ is on one line, under a [_section_] heading. Letter case matters only in paths,
rates, and the names of devices, users and Unix groups. Commas or spaces separate the items of a list. Sizes are written
as 64M or 64 MiB, and durations as 5s or 500ms.

A comment starts with # or ; at the start of a line or after a space. colld warns about a comment after a list if the
comment looks like more list items.

An unknown key, a repeated key or a bad value is an error, and the message gives the line number. *colld --check-config*
checks the file and prints the settings in effect. *systemctl reload colld* applies the file, and the daemon logs which
changes need a restart.

# SECTIONS

Keys are shown with their default values. The values in the user and rule sections are only examples.

@KEYS@

# SEE ALSO

*collctl*(1), *colld*(8)
