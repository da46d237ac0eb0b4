/* Values that are lists, and comments that may have been meant as more of one. */
#pragma once

#include "proto/base/base.h"

/* What parts the items of any list. Quotes count, since some people quote each item. */
#define LIST_SEPARATORS ", \t\"'"
#define COMMENT_PREFIXES "#;"

/* The length of the item at the start of `list`. It ends at the first separator outside brackets. */
size_t list_item_length(const char *list);

/* What a word may be, in the list of some key. */
enum word_kind {
    WORD_OTHER, /* invalid, or a keyword that stands for the whole list, such as "auto" */
    WORD_ITEM,
    WORD_ITEM_OR_PROSE, /* valid, but so is any English word */
};
typedef enum word_kind word_classifier(const char *word);

/* The kind of a valid name of a host or device. */
enum word_kind list_classify_name(const char *name);

/* Whether `comment`, which starts with its prefix, reads as more items of `list`. Only the text up to the
 * next comment prefix counts, so that "a ; b ; the nodes" is noticed too. */
bool list_may_continue(const char *list, const char *comment, word_classifier *classify);
