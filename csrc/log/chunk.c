#include "events.h"
#include <stdlib.h>

#define CHUNK_VECS(c)                                                                              \
    {                                                                                              \
        &c->events, &c->metas, &c->cell_numbers, &c->ops, &c->flat_entries, &c->graph_links,       \
            &c->text                                                                               \
    }
enum { N_VECS = 7 };

tc_chunk *tc_chunk_new(void) {
    return calloc(1, sizeof(tc_chunk));
}

void tc_chunk_free(tc_chunk *chunk) {
    tc_vec *vecs[N_VECS] = CHUNK_VECS(chunk);
    for (int i = 0; i < N_VECS; i++) tc_vec_free(vecs[i]);
    for (int i = 0; i < TC_LAST_SNAPSHOTS; i++) {
        tc_vec_free(&chunk->last_snapshots[i].text);
        tc_vec_free(&chunk->last_snapshots[i].starts);
    }
    tc_vec_free(&chunk->cell_starts);
    free(chunk);
}

void tc_chunk_clear(tc_chunk *chunk) {
    tc_vec *vecs[N_VECS] = CHUNK_VECS(chunk);
    for (int i = 0; i < N_VECS; i++) vecs[i]->size = 0;
    for (int i = 0; i < TC_LAST_SNAPSHOTS; i++) chunk->last_snapshots[i].starts.size = 0;
    chunk->lines = 0;
    chunk->has_records = false;
}

bool tc_chunk_failed(const tc_chunk *chunk) {
    const tc_vec *vecs[N_VECS] = CHUNK_VECS(chunk);
    for (int i = 0; i < N_VECS; i++)
        if (vecs[i]->failed) return true;
    return false;
}

void tc_emit_loss(tc_chunk *chunk, const tc_message *message, tc_loss reason, int64_t count) {
    tc_event event = tc_event_of(TC_LOSS, message);
    event.loss.reason = (uint8_t)reason;
    event.loss.count = count;
    tc_emit(chunk, &event);
}

void tc_emit_unfinished(tc_chunk *chunk, const tc_message *message, tc_loss routine) {
    tc_loss reason = TC_LOSS_CUT_RECORDS;
    switch (message->ending) {
    case TC_COUNTED: return;
    case TC_WHOLE: reason = TC_LOSS_DAMAGED_RECORDS; break;
    case TC_HOST_CUT: reason = routine; break;
    case TC_DEVICE_CUT:
        if (routine == TC_LOSS_HOST_CUT_FLAT_SNAPSHOTS) reason = TC_LOSS_DEVICE_CUT_FLAT_SNAPSHOTS;
        break;
    default: break;
    }
    tc_emit_loss(chunk, message, reason, 1);
}
