/* What follows from record_table.h: a filter, recognition and parsing. */
#pragma once
#include "log/chunk.h"

#define TC_ERROR_CODE "ErrCode: "

/* What follows a record's first line in the host's log. */
typedef enum {
    TC_ONE_LINE,
    TC_CELLS_UNTIL_STOP, /* and then a line that holds a full stop */
    TC_CELLS_UNTIL_BLANK,
    TC_GRAPH_LINES,
    TC_NEVER_WHOLE /* the host would cut it, so it is read only from a device */
} tc_host_lines;

typedef struct {
    tc_kind kind;
    tc_role role;
    tc_table table; /* for a plain row */
    tc_host_lines host_lines;
    /* These three are made from its spelling. If `parse` fits, it moves past what it read. */
    const char *(*start)(void);
    bool (*reaches_key)(tc_cursor text);
    bool (*parse)(tc_message *message, tc_event *event, tc_chunk *chunk);
    /* For a long message: parses what follows the spelling, and emits the event. */
    void (*parse_rest)(tc_chunk *chunk, tc_event *event, const tc_message *message);
} tc_record;

enum { TC_START_BITS = 12, TC_MAX_RECORDS = 255 };

/* Chains the rows whose first four bytes hash alike. Rows count from 1, and 0 ends a chain. */
typedef struct {
    uint8_t first[1 << TC_START_BITS], next[TC_MAX_RECORDS + 1];
} tc_record_index;

void tc_index_records(tc_record_index *index);

TC_INLINE unsigned tc_start_hash(const char *message) {
    uint32_t bytes;
    memcpy(&bytes, message, 4);
    return (bytes * TC_GOLDEN_RATIO_32) >> (32 - TC_START_BITS);
}

/* The quick rejection. `message` has at least four bytes. */
TC_INLINE bool tc_may_be_record(const tc_record_index *index, const char *message) {
    return index->first[tc_start_hash(message)];
}

/* The first row whose key the text reaches, or NULL. */
const tc_record *tc_recognise(const tc_record_index *index, tc_cursor text);
/* The row for a table that was pasted without any heading, if the text begins one. */
const tc_record *tc_recognise_pasted(tc_cursor text);
/* Emits the message's events, or its loss. A message that does not fit `record` is tried with the
 * rows after it, for as long as they are of the same kind. */
void tc_parse_record(tc_chunk *chunk, const tc_record *record, tc_message *message);
/* Emits a message of level ERROR, which needs no row. */
void tc_parse_error(tc_chunk *chunk, tc_message message);
