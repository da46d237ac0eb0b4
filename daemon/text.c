/* Users' text, on its way to tables, JSON and the journal. */
#include "daemon/text.h"

#include <jansson.h>

bool text_is_plain(const char *text)
{
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        const bool c1_control = byte[0] == 0xc2 && byte[1] < 0xa0;
        if (*byte < ' ' || *byte == 0x7f || c1_control)
            return false;
    }

    json_t *string = json_string(text);
    const bool is_utf8 = string;
    json_decref(string);
    return is_utf8;
}
