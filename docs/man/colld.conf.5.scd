colld.conf(5)

# NAME

colld.conf - settings of the collective offload daemon

# SYNOPSIS

_/etc/colld/colld.conf_

# DESCRIPTION

Every key has a default, so one machine needs no file. A cluster needs *nodes* and a key, and one file serves all of it.

The file is UTF-8, with one _key_ = _value_ on a line, under a [_section_]. A comment starts with # or ; at the start
of a line or after a space. Letter case matters only in paths, rates and the names of devices, users and groups.
Commas or spaces part the items of a list. Sizes are written as 64M or 64 MiB, and durations as 5s or 500ms.
A comment after a list gets a warning if it reads as more items.

An unknown or repeated key, or a bad value, is refused with its line. *colld --check-config* checks the file and prints
the settings in effect. *systemctl reload colld* applies it, and the log names the changes that need a restart.

# SECTIONS

Keys are shown at their defaults. Those of a user and of a rule are examples.

@KEYS@

# SEE ALSO

*collctl*(1), *colld*(8)
