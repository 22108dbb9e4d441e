/* What passes from the scanners to the merger. */
#pragma once
#include "api/trace.h"
#include "codec/cell_text.h"

#define TC_MAX_MESSAGE (UINT64_C(4) << 30)
enum {
    TC_SEGMENT_BYTES = 824,
    TC_RECORD_BYTES = 1023, /* where both loggers cut a record */
    /* A record this long was cut by its logger. The slack allows for edited prefixes. */
    TC_NEARLY_FULL_RECORD = 960,
    TC_GAP = '\0' /* stands for lost segments in a joined message; logs are cleaned of it */
};

typedef enum {
    TC_UNUSED,
    TC_LAUNCH_BEGINS,
    TC_LAUNCH_ENDS,
    TC_FUNCTION_NAMED,
    TC_FUNCTION_BEGINS,
    TC_TASK_SUBMITTED,
    TC_LOOKUP,
    TC_OUTCOME,
    TC_EDGE,
    TC_EDGE_DUPLICATE,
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
    TC_SEGMENT,      /* one that the scanner could not join */
    TC_ALL_SEGMENTS, /* a message that it could, whose own events follow */
    TC_LOSS
} tc_event_kind;

typedef struct {
    size_t first, count;
} tc_span;

typedef struct {
    tc_place place;
    uint32_t index, total;
    bool cut; /* the file ends in it */
} tc_segment;

typedef struct {
    tc_event_kind kind;
    uint64_t thread; /* pid << 32 | thread id; 0 for text without a log prefix */
    uint64_t address;
    tc_span items; /* its part of the chunk's cells, flat entries, graph links or text */
    size_t first_op;
    /* The row that it will become. The scanner's `place` has a line within the chunk, and a task
     * if the message names one. */
    union {
        tc_place place;
        tc_launches_row launch;
        tc_functions_row function;
        tc_tasks_row task;
        tc_lookups_row lookup;
        tc_edges_row edge;
        tc_fills_row fill;
        tc_failed_fills_row failed_fill;
        tc_snapshots_row snapshot;
        tc_flat_snapshots_row flat;
        tc_graphs_row graph;
        tc_slot_listings_row listing;
        tc_table_sizes_row table_size;
        tc_losses_row loss;
        tc_segment segment;
    };
} tc_event;

typedef struct {
    uint32_t cell;
    uint32_t id; /* bit 31 marks the previous group */
} tc_listed_op;

typedef struct {
    int32_t src_op, dst_func, dst_op; /* `dst_func` is -1 for a static edge */
} tc_graph_link;

typedef struct {
    uint32_t text, ops; /* how much of each comes before the cell */
} tc_cell_start;

/* The text of a snapshot in this chunk, as far as its cells were whole and in sequence. The next
 * snapshot of its slot mostly repeats it, and the same text gives the same rows. */
typedef struct {
    tc_vec text, starts;
    size_t first_cell, first_op;
} tc_last_snapshot;

enum { TC_LAST_SNAPSHOTS = 4 };

struct tc_chunk {
    tc_vec events, metas, cell_numbers, ops, flat_entries, graph_links, text;
    int64_t lines;
    bool has_records;
    tc_last_snapshot last_snapshots[TC_LAST_SNAPSHOTS]; /* by slot */
    tc_vec cell_starts;                                 /* of the snapshot being parsed */
    tc_fields_cache fields;
};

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
    int64_t line, time;
    tc_ending ending;
} tc_message;

/* Tells a message's kind from its first words, or gives TC_UNUSED. */
tc_event_kind tc_classify(tc_cursor text);
void tc_parse_message(tc_chunk *chunk, tc_event_kind kind, tc_message message);
void tc_parse_snapshot(tc_chunk *chunk, tc_message message);
void tc_parse_flat_snapshot(tc_chunk *chunk, tc_message message);
void tc_parse_graph(tc_chunk *chunk, tc_message message);

void tc_emit_loss(tc_chunk *chunk, const tc_message *message, tc_loss reason, int64_t count);
/* Counts a message that did not parse to its end. `routine` is the reason if the host cut it. */
void tc_emit_unfinished(tc_chunk *chunk, const tc_message *message, tc_loss routine);
bool tc_chunk_failed(const tc_chunk *chunk);

TC_INLINE tc_event tc_event_of(tc_event_kind kind, const tc_message *message) {
    tc_event event;
    memset(&event, 0, sizeof event);
    event.kind = kind;
    event.thread = message->thread;
    event.place.line = message->line;
    return event;
}

TC_INLINE void tc_emit(tc_chunk *chunk, const tc_event *event) {
    tc_vec_append(&chunk->events, event, sizeof *event);
}

TC_INLINE tc_span tc_keep_text(tc_chunk *chunk, tc_cursor text) {
    tc_span span = {chunk->text.size, tc_left(&text)};
    tc_vec_append(&chunk->text, text.at, span.count);
    return span;
}

TC_INLINE bool tc_take_index(tc_cursor *c, uint32_t max, int32_t *value) {
    return tc_take_decimal(c, max, (uint32_t *)value);
}

TC_INLINE bool tc_take_func_op(tc_cursor *c, int32_t *func, int32_t *op) {
    return tc_take_index(c, TC_OLD_MAX_FUNC, func) && TC_TAKE(c, "!") &&
           tc_take_index(c, TC_OLD_MAX_OP, op);
}
