/* Joins the segments of a thread that a scanner could not: across chunks, files and other threads'
 * records, and around lost or repeated ones. */
#pragma once
#include "log/events.h"

/* A long message whose segments are still arriving. */
typedef struct {
    bool open, headless;
    uint32_t last, total; /* kept after it closes, to tell a repeat of its last segment */
    int64_t lost, seen;
    int32_t last_file;
    tc_place place;
    tc_vec text;
} tc_joining;

typedef enum {
    TC_CONTINUES_MESSAGE,
    TC_BEGINS_MESSAGE,
    TC_REPEATS_SEGMENT,
    TC_REPLACES_FIRST /* of two first segments, the later is the one that the rest belong to */
} tc_segment_fit;

tc_segment_fit tc_fit_of_segment(const tc_joining *j, tc_segment segment, tc_cursor text);
void tc_begin_joining(tc_joining *j, tc_segment segment);
void tc_join_segment(tc_joining *j, tc_segment segment, tc_cursor text);
