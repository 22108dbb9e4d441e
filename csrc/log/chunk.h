/* The events of one stretch of a log, with the cells, links and text that they point to. */
#pragma once
#include "api/formats.h"
#include "api/trace.h"
#include "codec/cell_text.h"
#include "log/events.h"
#include "log/repeats.h"

typedef struct {
    int32_t src_op, dst_func, dst_op; /* `dst_func` is -1 for a static edge */
} tc_graph_link;

typedef struct {
    int64_t base;
    int32_t op, raw_tensor;
    bool write;
    uint8_t rank, location;
} tc_operand;

struct tc_chunk {
    tc_vec events, flat_entries, graph_links, text;
    tc_vec operations, operands, axes; /* tc_operations_row, tc_operand, tc_axis */
    tc_vec values;                     /* int64_t */
    tc_cell_rows cells;
    int64_t lines;
    bool has_records;
    tc_repeats repeats;
    tc_fields_cache fields;
};

bool tc_chunk_failed(const tc_chunk *chunk);
void tc_emit_loss(tc_chunk *chunk, const tc_message *message, tc_loss reason, int64_t count);
/* Counts one, and keeps the start of the message as an example. */
void tc_emit_example(tc_chunk *chunk, const tc_message *message, tc_loss reason);
/* Counts a message that did not parse to its end. `routine` is the reason if the host cut it. */
void tc_emit_unfinished(tc_chunk *chunk, const tc_message *message, tc_loss routine);

TC_INLINE void tc_emit(tc_chunk *chunk, const tc_event *event) {
    tc_vec_append(&chunk->events, event, sizeof *event);
}

TC_INLINE tc_span tc_keep_text(tc_chunk *chunk, tc_cursor text) {
    tc_span span = {chunk->text.size, tc_left(&text)};
    tc_vec_append(&chunk->text, text.at, span.count);
    return span;
}

TC_INLINE tc_cursor tc_kept_text(const tc_chunk *chunk, tc_span span) {
    const char *start = span.count ? chunk->text.data + span.first : "";
    return (tc_cursor){start, start + span.count};
}
