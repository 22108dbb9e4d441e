/* The scanner's state, shared by its layers: lines.c finds lines, framing.c finds the message in
 * a line, and long_records.c collects messages that take several. */
#pragma once
#include "events.h"
#include "kernels/kernels.h"

typedef struct {
    tc_cursor text;
    unsigned mark;     /* see tc_kernel.mark_lines */
    bool unterminated; /* no newline follows */
} tc_line;

/* A host record, or a pasted table, whose later lines are still to come. */
typedef struct {
    tc_event_kind kind; /* TC_UNUSED when none is open */
    tc_message message;
    size_t bytes; /* as the logger counts them */
    bool ends_blank, unterminated;
    size_t prefix_size;
    char prefix[1024]; /* what grep or a launcher put before its first line */
} tc_open_record;

/* Consecutive segments of one message, from its first on. */
typedef struct {
    uint32_t total; /* 0 when none is open */
    tc_message message;
    tc_vec lines; /* of each segment so far, as int64_t, counted from the message's */
} tc_segment_run;

struct tc_scanner {
    tc_chunk *chunk;
    int64_t line; /* the current one, counted from the first that this scanner owns */
    enum { TC_SEEKING_LINE, TC_SEEKING_RECORD, TC_SCANNING, TC_HANDING_OVER, TC_DONE } state;
    bool hand_over_next_line;
    bool seen_record;
    uint8_t wanted_start[4096]; /* a filter on a message's first four bytes */

    tc_vec partial_line;
    bool line_too_long;

    tc_vec joined; /* the text of `record` or of `run`; never are both open */
    tc_open_record record;
    tc_segment_run run;
};

/* Scans whole lines of clean text: those after each of `newlines` but the last. */
void tc_scan_lines(tc_scanner *s, char *text, const uint32_t *newlines, const uint8_t *marks,
                   size_t n_lines);
void tc_scan_line(tc_scanner *s, tc_line line);
void tc_init_wanted_starts(tc_scanner *s);

void tc_open_record_with(tc_scanner *s, tc_event_kind kind, tc_message message, tc_cursor prefix,
                         size_t bytes);
void tc_continue_record(tc_scanner *s, tc_line line);
void tc_close_record(tc_scanner *s);
void tc_add_segment(tc_scanner *s, tc_message message, uint32_t index, uint32_t total);
void tc_close_run(tc_scanner *s);
/* Counts a loss at the current line that belongs to no thread. */
void tc_scanner_lose(tc_scanner *s, tc_loss reason);
