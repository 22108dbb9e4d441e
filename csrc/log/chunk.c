#include "log/chunk.h"
#include <stdlib.h>

#define CHUNK_VECS(c)                                                                              \
    {                                                                                              \
        &c->events, &c->cells.metas, &c->cells.numbers, &c->cells.ops, &c->flat_entries,           \
            &c->graph_links, &c->text, &c->operations, &c->operands, &c->axes, &c->values          \
    }
enum { N_VECS = 11, EXAMPLE_BYTES = 200 };

tc_chunk *tc_chunk_new(void) {
    return calloc(1, sizeof(tc_chunk));
}

void tc_chunk_free(tc_chunk *chunk) {
    tc_vec *vecs[N_VECS] = CHUNK_VECS(chunk);
    for (int i = 0; i < N_VECS; i++) tc_vec_free(vecs[i]);
    tc_repeats_free(&chunk->repeats);
    free(chunk);
}

void tc_chunk_clear(tc_chunk *chunk) {
    tc_vec *vecs[N_VECS] = CHUNK_VECS(chunk);
    for (int i = 0; i < N_VECS; i++) vecs[i]->size = 0;
    tc_repeats_clear(&chunk->repeats);
    chunk->lines = 0;
    chunk->has_records = false;
}

bool tc_chunk_failed(const tc_chunk *chunk) {
    const tc_vec *vecs[N_VECS] = CHUNK_VECS(chunk);
    for (int i = 0; i < N_VECS; i++)
        if (vecs[i]->failed) return true;
    return false;
}

static void emit_loss(tc_chunk *chunk, const tc_message *message, tc_loss reason, int64_t count,
                      tc_span example) {
    tc_event event;
    tc_begin_event(&event, TC_LOSS, message);
    event.row.losses.reason = (uint8_t)reason;
    event.row.losses.count = count;
    event.items = example;
    tc_emit(chunk, &event);
}

void tc_emit_loss(tc_chunk *chunk, const tc_message *message, tc_loss reason, int64_t count) {
    emit_loss(chunk, message, reason, count, (tc_span){0, 0});
}

void tc_emit_example(tc_chunk *chunk, const tc_message *message, tc_loss reason) {
    tc_cursor start = message->text;
    start.end = start.at + TC_MIN(tc_left(&start), EXAMPLE_BYTES);
    emit_loss(chunk, message, reason, 1, tc_keep_text(chunk, start));
}

void tc_emit_unfinished(tc_chunk *chunk, const tc_message *message, tc_loss routine) {
    tc_loss reason = TC_LOSS_CUT_RECORDS;
    switch (message->ending) {
    case TC_COUNTED: return;
    case TC_WHOLE: tc_emit_example(chunk, message, TC_LOSS_DAMAGED_RECORDS); return;
    case TC_HOST_CUT: reason = routine; break;
    case TC_DEVICE_CUT:
        if (routine == TC_LOSS_HOST_CUT_FLAT_SNAPSHOTS) reason = TC_LOSS_DEVICE_CUT_FLAT_SNAPSHOTS;
        break;
    default: break;
    }
    tc_emit_loss(chunk, message, reason, 1);
}
