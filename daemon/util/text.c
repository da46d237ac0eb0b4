/* Validates text from users. */
#include "daemon/util/text.h"

#include <jansson.h>

/* Line and paragraph separators, and bidirectional controls: U+2028-202E and U+2066-2069. */
static bool is_layout_control(const unsigned char *byte)
{
    return byte[0] == 0xe2 && ((byte[1] == 0x80 && byte[2] >= 0xa8 && byte[2] <= 0xae) ||
                               (byte[1] == 0x81 && byte[2] >= 0xa6 && byte[2] <= 0xa9));
}

bool text_is_plain(const char *text)
{
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        const bool c1_control = byte[0] == 0xc2 && byte[1] < 0xa0;
        if (*byte < ' ' || *byte == 0x7f || c1_control || is_layout_control(byte))
            return false;
    }

    /* jansson refuses invalid UTF-8. */
    json_auto_t *string = json_string(text);
    return string != NULL;
}
