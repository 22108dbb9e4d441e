/* How a message is spelled, as a list of parts. One list serves to recognise and to parse it. */
#pragma once
#include "log/chunk.h"

typedef enum {
    TC_PART_DONE,       /* ends the list; more text may follow */
    TC_PART_TEXT,       /* exactly `text` */
    TC_PART_KEY,        /* the same, and from here on a mismatch is loss and not another record */
    TC_PART_KEY_AHEAD,  /* a key that is left for the next part to read */
    TC_PART_SKIP_TO,    /* anything, and then `text` */
    TC_PART_BLANKS,     /* any number of them */
    TC_PART_DECIMAL,    /* up to `value` */
    TC_PART_SIGNED,     /* the same, or its negative */
    TC_PART_HEX,        /* up to `value` */
    TC_PART_POINTER,    /* as %p prints it */
    TC_PART_SET,        /* stores `value`, and reads nothing */
    TC_PART_FLAG,       /* stores whether `text` is there */
    TC_PART_ONE_OF,     /* stores `value` plus the position of the choice that is there */
    TC_PART_KEEP_UNTIL, /* keeps the rest as the event's text, less the `text` that must end it */
    TC_PART_UNCUT,      /* for a message that ends in a number, and so cannot show it is whole */
    TC_PART_END,        /* nothing follows */
    TC_PART_MAY_END,    /* nothing follows, or else the remaining parts do */
    TC_PART_THEN        /* `then` completes or checks the event */
} tc_part_type;

typedef struct {
    uint8_t type;
    uint8_t size;          /* of `text` */
    uint8_t offset, width; /* of a field in tc_event; a width of 0 stores nothing */
    union {
        const char *text;
        const char *const *choices; /* ended by NULL */
        bool (*then)(tc_event *event, const tc_message *message);
    };
    uint64_t value;
} tc_part;

/* Whether the text gets as far as the key. Before that, a damaged number does not matter. */
bool tc_reaches_key(const tc_part *parts, tc_cursor text);
/* Fills in `event`, and moves `message->text` past what was read. */
bool tc_read_parts(const tc_part *parts, tc_message *message, tc_event *event, tc_chunk *chunk);
