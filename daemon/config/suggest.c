/* Finds the closest valid word to a mistyped one, for "did you mean" messages. */
#include "daemon/config/suggest.h"

#include <ctype.h>
#include <string.h>

#define WORD_BYTES 64
#define EDITS_MAX 2

/* Levenshtein distance (Wagner-Fischer), keeping one row of the table. Cost: the product of the lengths. */
static size_t edit_distance(const char *typed, const char *word)
{
    const size_t length = strnlen(word, WORD_BYTES - 1);
    size_t row[WORD_BYTES];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;

    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            const size_t replace = diagonal + (tolower((unsigned char)*typed) != word[i - 1]);
            const size_t insert_or_delete = MIN(row[i - 1], row[i]) + 1;
            diagonal = row[i];
            row[i] = MIN(replace, insert_or_delete);
        }
    }
    return row[length];
}

bool guess_consider(struct guess *guess, const char *word)
{
    const size_t distance = edit_distance(guess->typed, word);
    const bool abbreviated = strlen(guess->typed) > EDITS_MAX && strcasestr(word, guess->typed);
    if ((distance > EDITS_MAX && !abbreviated) || (guess->word && distance >= guess->distance))
        return false;

    guess->word = word;
    guess->distance = distance;
    return true;
}
