/* The parts in which a record is spelled. Each is an expression that reads on in `r`, and does
 * nothing once a part has failed, so a list of them compiles to a straight parser. A `field` is a
 * member of tc_event. One spelling serves three purposes. */
#pragma once
#include "log/chunk.h"

typedef enum {
    TC_TELL_START, /* only finds the text of the first part */
    TC_RECOGNISE,  /* stops at the key. Before that, a damaged number does not matter */
    TC_PARSE
} tc_purpose;

typedef struct {
    tc_purpose purpose;
    tc_cursor text;
    const tc_message *message; /* these three are for parsing */
    tc_event *event;
    tc_chunk *chunk;
    enum { TC_READING, TC_FITS, TC_MISFITS } state;
    uint64_t value;
} tc_reading;

enum { TC_MAX_CHOICES = 4 };

#define TC_LITERAL(literal) literal, sizeof(literal) - 1
#define TC_ALL_BITS(field) (UINT64_MAX >> (64 - 8 * sizeof r->event->field))
#define TC_IS_PARSING (r->purpose == TC_PARSE && r->state == TC_READING)
#define TC_STORE(field, has_value, value) ((has_value) ? (void)(r->event->field = value) : (void)0)

/* Exactly this text. */
#define TEXT(literal) tc_read_text(r, TC_LITERAL(literal))
/* The same, and from here on a mismatch is loss and not another record. */
#define KEY(literal) (TEXT(literal), tc_reach_key(r))
/* A key that is left for the next part to read. */
#define KEY_AHEAD(literal) (tc_see_text(r, TC_LITERAL(literal)), tc_reach_key(r))
/* Anything, and then this text. */
#define SKIP_TO(literal) (tc_skip_to(r, TC_LITERAL(literal)), TEXT(literal))
/* Keeps the rest as the event's text, less the literal that must end it. */
#define KEEP_UNTIL(literal) (tc_keep_all_but(r, sizeof(literal) - 1), TEXT(literal))
#define BLANKS (r->state == TC_READING ? tc_skip_blanks(&r->text) : (void)0)

/* Numbers. Without a `max`, the field's width is the limit. */
#define UP_TO(max, field) TC_STORE(field, tc_read_number(r, 10, max), r->value)
#define INT(field) UP_TO(TC_ALL_BITS(field) / 2, field)
#define UNSIGNED(field) UP_TO(TC_ALL_BITS(field), field)
#define SIGNED(field) TC_STORE(field, tc_read_signed(r, TC_ALL_BITS(field) / 2), r->value)
#define HEX_UP_TO(max, field) TC_STORE(field, tc_read_number(r, 16, max), r->value)
#define HEX(field) HEX_UP_TO(TC_ALL_BITS(field), field)
#define CELL(field) UP_TO(TC_MAX_CELLS - 1, field)
#define FUNC(field) UP_TO(TC_OLD_MAX_FUNC, field)
#define OP_ID(func, op) (FUNC(func), TEXT("!"), UP_TO(TC_OLD_MAX_OP, op))
#define ANY_INT (void)tc_read_number(r, 10, INT32_MAX)
#define ANY_SIGNED (void)tc_read_signed(r, UINT64_MAX)
#define ANY_POINTER tc_read_pointer(r)

/* Stores a value, and reads nothing. */
#define SET(field, to) TC_STORE(field, TC_IS_PARSING, to)
/* Stores whether the text is there. */
#define FLAG(field, literal) TC_STORE(field, TC_IS_PARSING, TC_TAKE(&r->text, literal))
/* Stores `first` plus the position of the text that is there. */
#define ONE_OF(field, first, ...)                                                                  \
    TC_STORE(field, tc_read_choice(r, (const char *const[TC_MAX_CHOICES]){__VA_ARGS__}),           \
             first + r->value)

/* For a message that ends in a number, and so cannot show that it is whole. */
#define UNCUT THEN(tc_is_uncut)
/* Nothing follows. */
#define END (TC_IS_PARSING ? (void)tc_require(r, !tc_left(&r->text)) : (void)0)
/* Nothing follows, or else the remaining parts do. */
#define MAY_END (TC_IS_PARSING && !tc_left(&r->text) ? (void)(r->state = TC_FITS) : (void)0)
/* For a key that only a changed or damaged message gets to. */
#define NO_SUCH_WORDING (TC_IS_PARSING ? (void)tc_require(r, false) : (void)0)
/* Calls a function that completes or checks the event. */
#define THEN(check) (TC_IS_PARSING ? (void)tc_require(r, check(r->event, r->message)) : (void)0)

TC_INLINE bool tc_require(tc_reading *r, bool condition) {
    if (TC_UNLIKELY(!condition)) r->state = TC_MISFITS;
    return condition;
}

TC_INLINE bool tc_see_text(tc_reading *r, const char *text, size_t size) {
    if (r->state != TC_READING) return false;
    if (r->purpose != TC_TELL_START) return tc_require(r, tc_sees_bytes(&r->text, text, size));
    r->text = (tc_cursor){text, text + size};
    r->state = TC_FITS;
    return false;
}

TC_INLINE void tc_read_text(tc_reading *r, const char *text, size_t size) {
    if (tc_see_text(r, text, size)) r->text.at += size;
}

TC_INLINE void tc_reach_key(tc_reading *r) {
    if (r->state == TC_READING && r->purpose == TC_RECOGNISE) r->state = TC_FITS;
}

TC_INLINE void tc_skip_to(tc_reading *r, const char *text, size_t size) {
    if (r->state == TC_READING) tc_find_bytes(&r->text, text, size);
}

TC_INLINE void tc_keep_all_but(tc_reading *r, size_t size) {
    if (!TC_IS_PARSING || !tc_require(r, tc_left(&r->text) >= size)) return;
    r->event->items = tc_keep_text(r->chunk, (tc_cursor){r->text.at, r->text.end - size});
    r->text.at = r->text.end - size;
}

/* These three return whether there is a value to store. */
TC_INLINE bool tc_read_number(tc_reading *r, int base, uint64_t max) {
    tc_cursor *c = &r->text;
    if (r->state != TC_READING) return false;
    if (r->purpose != TC_PARSE) {
        while (tc_left(c) && (tc_is_digit(*c->at) || (*c->at >= 'a' && *c->at <= 'f'))) c->at++;
        return false;
    }
    bool is_number = base == 16 ? tc_take_hex(c, &r->value) : tc_take_wide_decimal(c, &r->value);
    return tc_require(r, is_number && r->value <= max);
}

TC_INLINE bool tc_read_signed(tc_reading *r, uint64_t max) {
    bool is_negative = r->state == TC_READING && TC_TAKE(&r->text, "-");
    if (!tc_read_number(r, 10, max)) return false;
    if (is_negative) r->value = -r->value;
    return true;
}

TC_INLINE bool tc_read_choice(tc_reading *r, const char *const *choices) {
    if (r->state != TC_READING) return false;
#pragma GCC unroll TC_MAX_CHOICES /* so that each comparison is with a constant */
    for (size_t i = 0; i < TC_MAX_CHOICES; i++) {
        r->value = i;
        if (choices[i] && tc_take_bytes(&r->text, choices[i], strlen(choices[i])))
            return r->purpose == TC_PARSE;
    }
    return tc_require(r, false);
}

/* As %p prints it. */
TC_INLINE void tc_read_pointer(tc_reading *r) {
    if (r->state != TC_READING || TC_TAKE(&r->text, "(nil)")) return;
    TEXT("0x");
    tc_read_number(r, 16, UINT64_MAX);
}

TC_INLINE bool tc_is_uncut(const tc_event *event, const tc_message *message) {
    (void)event;
    return message->ending == TC_WHOLE;
}
