/* Reading text one character at a time, whatever the locale. */
#pragma once

#include "core/base.h"

enum { NOT_UTF8 = -1 };

typedef struct {
    int32_t code; /* Or NOT_UTF8, for one byte that starts no character. */
    int length;
} character;

static inline character character_at(const char *text) {
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80) {
        return (character){bytes[0], 1};
    }
    static const int32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    int32_t code = bytes[0] & 0xff >> length;
    bool is_sound = bytes[0] >= 0xc0;
    for (int i = 1; is_sound && i < length; i++) {
        is_sound = (bytes[i] & 0xc0) == 0x80;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    is_sound = is_sound && code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return is_sound ? (character){code, length} : (character){NOT_UTF8, 1};
}

/* Whether a terminal might act on it. A byte that is no UTF-8 counts too. */
static inline bool is_control(character given) {
    return given.code < ' ' || (given.code >= 0x7f && given.code < 0xa0);
}
