/* Collects messages that take several lines: the host's continuation lines, and runs of the
 * device's segments. A run that is not a whole message goes to the merger as text. */
#pragma once
#include "log/records.h"

typedef struct {
    tc_cursor text;
    unsigned mark;     /* see tc_kernel.mark_lines */
    bool unterminated; /* no newline follows */
} tc_line;

/* A host record, or a pasted table, whose later lines are still to come. */
typedef struct {
    const tc_record *row; /* NULL when none is open */
    tc_message message;
    size_t bytes; /* as the logger counts them; 0 for a pasted table */
    bool unterminated;
    bool has_key; /* of a task graph: its operations are over, and its operands follow */
    size_t prefix_size;
    char prefix[1024]; /* what grep or a launcher put before its first line */
} tc_open_record;

/* Consecutive segments of one message, from its first on. */
typedef struct {
    uint32_t total; /* 0 when none is open */
    tc_message message;
    tc_vec lines; /* of each segment so far, as int64_t, counted from the message's */
} tc_segment_run;

/* Where a scan stands, and the message that it is collecting. */
typedef struct {
    tc_chunk *chunk;
    int64_t line; /* the current one, counted within the chunk */
    bool seen_record;
    uint64_t prefix_hash; /* of the last that a record had */
    tc_record_index index;
    tc_vec joined; /* the text of `record` or of `run`; never are both open */
    tc_open_record record;
    tc_segment_run run;
} tc_scan;

void tc_open_record_with(tc_scan *s, const tc_record *row, tc_message message, tc_cursor prefix,
                         size_t bytes);
/* Takes a line without a log prefix. */
void tc_continue_record(tc_scan *s, tc_line line);
void tc_close_record(tc_scan *s);
void tc_add_segment(tc_scan *s, tc_message message, uint32_t index, uint32_t total);
void tc_close_run(tc_scan *s);
/* Counts a loss at the current line that belongs to no thread. */
void tc_lose_line(tc_scan *s, tc_loss reason);
