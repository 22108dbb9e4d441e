#include "log/spelling.h"

/* Texts are short, so comparing words in line beats a call to memcmp. */
TC_INLINE bool sees_text(const tc_cursor *c, const tc_part *part) {
    size_t size = part->size;
    if (tc_left(c) < size) return false;
    if (size < 8) {
        for (size_t i = 0; i < size; i++)
            if (c->at[i] != part->text[i]) return false;
        return true;
    }
    for (size_t i = 0; i + 8 < size; i += 8)
        if (tc_load8(c->at + i) != tc_load8(part->text + i)) return false;
    return tc_load8(c->at + size - 8) == tc_load8(part->text + size - 8);
}

TC_INLINE bool take_text(tc_cursor *c, const tc_part *part) {
    if (!sees_text(c, part)) return false;
    c->at += part->size;
    return true;
}

static bool skip_past_text(tc_cursor *c, const tc_part *part) {
    return tc_find_bytes(c, part->text, part->size) && take_text(c, part);
}

TC_INLINE void skip_number(tc_cursor *c) {
    while (tc_left(c) && (tc_is_digit(*c->at) || (*c->at >= 'a' && *c->at <= 'f'))) c->at++;
}

bool tc_reaches_key(const tc_part *part, tc_cursor c) {
    for (;; part++) {
        switch (part->type) {
        case TC_PART_DONE: return false;
        case TC_PART_KEY:
        case TC_PART_KEY_AHEAD: return sees_text(&c, part);
        case TC_PART_TEXT:
            if (!take_text(&c, part)) return false;
            break;
        case TC_PART_SKIP_TO:
            if (!skip_past_text(&c, part)) return false;
            break;
        case TC_PART_BLANKS: tc_skip_blanks(&c); break;
        case TC_PART_SIGNED: TC_TAKE(&c, "-"); /* fall through */
        case TC_PART_DECIMAL:
        case TC_PART_HEX: skip_number(&c); break;
        default: break;
        }
    }
}

TC_INLINE void store(tc_event *event, const tc_part *part, uint64_t value) {
    char *field = (char *)event + part->offset;
    switch (part->width) { /* constant sizes make single moves of these */
    case 1: memcpy(field, &value, 1); break;
    case 2: memcpy(field, &value, 2); break;
    case 4: memcpy(field, &value, 4); break;
    case 8: memcpy(field, &value, 8); break;
    default: break;
    }
}

TC_INLINE bool take_decimal(tc_cursor *c, uint64_t max, uint64_t *value) {
    const char *start = c->at;
    for (*value = 0; tc_left(c) && tc_is_digit(*c->at); c->at++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, (uint64_t)(*c->at - '0'), value))
            return false;
    return c->at != start && *value <= max;
}

static bool take_signed(tc_cursor *c, uint64_t max, uint64_t *value) {
    bool negative = TC_TAKE(c, "-");
    if (!take_decimal(c, max, value)) return false;
    if (negative) *value = -*value;
    return true;
}

static bool take_choice(tc_cursor *c, const tc_part *part, uint64_t *value) {
    *value = part->value;
    for (const char *const *choice = part->choices; *choice; choice++, ++*value)
        if (tc_take_bytes(c, *choice, strlen(*choice))) return true;
    return false;
}

static bool keep_rest(tc_cursor *c, const tc_part *part, tc_event *event, tc_chunk *chunk) {
    if (tc_left(c) < part->size) return false;
    tc_cursor kept = {c->at, c->end - part->size};
    c->at = kept.end;
    if (!take_text(c, part)) return false;
    event->items = tc_keep_text(chunk, kept);
    return true;
}

bool tc_read_parts(const tc_part *part, tc_message *message, tc_event *event, tc_chunk *chunk) {
    tc_cursor *c = &message->text;
    for (bool fits = true; fits; part++) {
        uint64_t value = 0;
        switch ((tc_part_type)part->type) {
        case TC_PART_DONE: return true;
        case TC_PART_TEXT:
        case TC_PART_KEY: fits = take_text(c, part); continue;
        case TC_PART_KEY_AHEAD: fits = sees_text(c, part); continue;
        case TC_PART_SKIP_TO: fits = skip_past_text(c, part); continue;
        case TC_PART_BLANKS: tc_skip_blanks(c); continue;
        case TC_PART_KEEP_UNTIL: fits = keep_rest(c, part, event, chunk); continue;
        case TC_PART_UNCUT: fits = message->ending == TC_WHOLE; continue;
        case TC_PART_END: fits = !tc_left(c); continue;
        case TC_PART_THEN: fits = part->then(event, message); continue;
        case TC_PART_MAY_END:
            if (!tc_left(c)) return true;
            continue;

        case TC_PART_DECIMAL: fits = take_decimal(c, part->value, &value); break;
        case TC_PART_SIGNED: fits = take_signed(c, part->value, &value); break;
        case TC_PART_HEX: fits = tc_take_hex(c, &value) && value <= part->value; break;
        case TC_PART_POINTER:
            fits = TC_TAKE(c, "(nil)") || (TC_TAKE(c, "0x") && tc_take_hex(c, &value));
            break;
        case TC_PART_SET: value = part->value; break;
        case TC_PART_FLAG: value = take_text(c, part); break;
        case TC_PART_ONE_OF: fits = take_choice(c, part, &value); break;
        }
        store(event, part, value);
    }
    return false;
}
