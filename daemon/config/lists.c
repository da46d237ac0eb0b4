/* Splits list values, and detects a list cut short by a comment. */
#include "daemon/config/lists.h"

#include <ctype.h>
#include <string.h>

size_t list_item_length(const char *list)
{
    size_t length = 0;
    for (bool inside = false; list[length] && (inside || !strchr(LIST_SEPARATORS, list[length])); length++)
        inside = list[length] == '[' || (inside && list[length] != ']');
    return length;
}

enum word_kind list_classify_name(const char *name)
{
    size_t letters = 0;
    while (isalpha((unsigned char)name[letters]))
        letters++;
    return letters > 1 && !name[letters] ? WORD_ITEM_OR_PROSE : WORD_ITEM;
}

/* Returns true if `text` has one or more items and nothing else. Unless `allow_prose` is set, a word that
 * may be prose counts as an item only if it is alone between commas. */
static bool has_only_items(const char *text, word_classifier *classify, bool allow_prose)
{
    size_t since_comma = 0;
    bool has_prose = false;

    for (size_t gap; text[gap = strspn(text, LIST_SEPARATORS)];) {
        if (memchr(text, ',', gap)) {
            since_comma = 0;
            has_prose = false;
        }
        text += gap;
        CLEANUP(free) char *word = strndup(text, list_item_length(text));
        const enum word_kind kind = word ? classify(word) : WORD_OTHER;

        since_comma++;
        has_prose |= kind == WORD_ITEM_OR_PROSE;
        if (kind == WORD_OTHER || (has_prose && since_comma > 1 && !allow_prose))
            return false;
        text += strlen(word);
    }
    return since_comma > 0;
}

bool list_may_continue(const char *list, const char *comment, word_classifier *classify)
{
    comment += strspn(comment, COMMENT_PREFIXES LIST_SEPARATORS);
    CLEANUP(free) char *rest = strndup(comment, strcspn(comment, COMMENT_PREFIXES));
    return rest && has_only_items(rest, classify, false) && (!*list || has_only_items(list, classify, true));
}
