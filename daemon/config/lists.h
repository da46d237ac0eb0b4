/* Splits list values into items. Also detects a list that a comment has cut short, as in "nodes = a ; b". */
#pragma once

#include "proto/base/base.h"

/* The characters that separate list items. Quotes are included, since some people quote each item. */
#define LIST_SEPARATORS ", \t\"'"
#define COMMENT_PREFIXES "#;"

/* Returns the length of the first item of `list`. It ends at the first separator outside brackets. */
size_t list_item_length(const char *list);

/* Whether a word is a plausible item of some key's list. */
enum word_kind {
    WORD_OTHER, /* invalid, or a keyword that stands for the whole list, such as "auto" */
    WORD_ITEM,
    WORD_ITEM_OR_PROSE, /* a valid item that could also be an English word */
};
typedef enum word_kind word_classifier(const char *word);

/* Classifies a valid host or device name. A name of two or more letters and nothing else may be prose. */
enum word_kind list_classify_name(const char *name);

/* Returns true if `comment`, which starts with "#" or ";", looks like more items of `list`. Only the text
 * up to the next comment prefix is examined, so that "a ; b ; the nodes" is detected too. */
bool list_may_continue(const char *list, const char *comment, word_classifier *classify);
