/* What passes from the scanners to the merger. */
#pragma once
#include "base/text.h"
#include "log/tables.h"

#define TC_MAX_MESSAGE (UINT64_C(4) << 30)
enum {
    TC_SEGMENT_BYTES = 824,
    TC_RECORD_BYTES = 1023, /* where both loggers cut a record */
    /* A record this long was cut by its logger. The slack allows for edited prefixes. */
    TC_NEARLY_FULL_RECORD = 960,
    TC_LOST_TEXT = '\0' /* stands for lost segments in a joined message; logs are cleaned of it */
};

/* What the merger does with an event. The order means nothing. */
typedef enum {
    TC_PLAIN_ROW, /* adds it to its table, in its launch and task */
    TC_IGNORED,   /* it only keeps a later row from taking the record */
    TC_UNKNOWN,
    TC_CACHE,
    TC_LAUNCH_BEGINS,
    TC_LAUNCH_ENDS,
    TC_FUNCTION_ALLOCATED,
    TC_FUNCTION_NAMED,
    TC_EXPRESSIONS,
    TC_CAST,
    TC_FUNCTION_BEGINS,
    TC_TASK_SUBMITTED,
    TC_TASK_BUILT,
    TC_TASK_NUMBERED,
    TC_TASK_SIZED,
    TC_TASK_ENDING,
    TC_LOOKUP,
    TC_OUTCOME,
    TC_EDGE,
    TC_EDGE_DUPLICATE,
    TC_EDGE_KIND,
    TC_EDGE_SOURCE,
    TC_FILL_ADDRESS,
    TC_FILL,
    TC_FAILED_FILL,
    TC_SNAPSHOT,
    TC_FLAT_SNAPSHOT,
    TC_GRAPH,
    TC_LISTING_HEADING,
    TC_SLOT_LISTING,
    TC_TABLE_SIZE,
    TC_PROGRAM,
    TC_LANE,
    TC_EXECUTION,
    TC_ERROR,
    TC_PREFIX,     /* what a launcher put before a record, where that changes */
    TC_SEGMENT,    /* one that the scanner could not join */
    TC_RUN_BEGINS, /* a first segment that it keeps; the message's events or its segments follow */
    TC_LOSS
} tc_kind;

/* Which thread of a process writes a record. Only the first two can show that a launch began. */
typedef enum {
    TC_CONTROL,
    TC_STITCHER, /* the control thread, and never after the launch's end */
    TC_SCHEDULER,
    TC_ANY_THREAD
} tc_role;

typedef struct {
    size_t first, count;
} tc_span;

typedef struct {
    tc_place place;
    uint32_t index, total;
    bool cut; /* the file ends in it */
} tc_segment;

/* A task graph's row, and its parts of the chunk's operations, operands and axes. */
typedef struct {
    tc_graphs_row row;
    uint32_t first_operation, n_operations, first_operand, n_operands, first_axis, n_axes;
    bool has_all_operands;
} tc_graph_event;

typedef struct {
    tc_kind kind;
    uint8_t role, table; /* a tc_role; for a plain row, a tc_table */
    uint64_t thread;     /* pid << 32 | thread id; 0 for text without a log prefix */
    uint64_t address;    /* of the cell-match table that it names */
    uint64_t word;       /* a number that no column keeps as it is */
    tc_span items;       /* its part of the chunk's cells, flat entries, links, values or text */
    size_t first_op;
    /* The scanner's `place` has a line within the chunk, and a task if the message names one. */
    union {
        tc_place place;
        tc_row row;
        tc_segment segment;
        tc_graph_event graph;
    };
} tc_event;

typedef enum {
    TC_WHOLE,
    TC_OPEN_END,   /* the file ends on this line, which may be whole */
    TC_HOST_CUT,   /* cut by the host's logger */
    TC_DEVICE_CUT, /* cut by the device's logger */
    TC_CUT,        /* cut by anything else */
    TC_COUNTED     /* segments are missing, and that loss is already counted */
} tc_ending;

/* A message without its framing: no quotes or joints, and spaces for its newlines. */
typedef struct {
    tc_cursor text;
    uint64_t thread;
    int64_t line;
    tc_cursor clock; /* of a short record: its prefix, from its thread or pid on */
    tc_ending ending;
} tc_message;

/* GCC would clear a whole event with `rep stos`, which costs as much as parsing a short record. */
TC_INLINE void tc_begin_event(tc_event *event, tc_kind kind, const tc_message *message) {
    const size_t half = sizeof *event / 2;
    memset(event, 0, half);
    memset((char *)event + half, 0, half);
    event->kind = kind;
    event->thread = message->thread;
    event->place.line = message->line;
}

/* 0 for a host record, which does not tell. */
TC_INLINE uint32_t tc_pid_of(uint64_t thread) {
    return (uint32_t)(thread >> 32);
}
