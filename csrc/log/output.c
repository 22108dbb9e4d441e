#include "log/output.h"

#define AS_DESCRIPTION(name) {#name, sizeof(tc_##name##_row)},
#define AS_NAME(name) {#name, 0},
static const struct {
    const char *name;
    size_t row_size;
} tables[] = {TC_TABLES(AS_DESCRIPTION) TC_CHUNK_TABLES(AS_NAME)};

const char *tc_table_name(size_t table) {
    return table < TC_N_ALL_TABLES ? tables[table].name : NULL;
}

size_t tc_row_size(size_t table) {
    return tables[table].row_size;
}

void tc_add_row(tc_output *out, tc_table table, const void *row) {
    tc_vec_append(&out->rows[table], row, tables[table].row_size);
}

void tc_add_fill(tc_output *out, const tc_fills_row *fill) {
    tc_add_row(out, TC_TABLE(fills), fill);
    uint64_t key = (uint64_t)(uint32_t)fill->slot << 32 | (uint32_t)fill->cell;
    if (!out->with_first_fills || tc_map_get(&out->filled, key)) return;
    tc_map_put(&out->filled, key, 1);
    TC_ADD_ROW(out, first_fills, fill->place.launch, fill->slot, fill->cell);
}

bool tc_has_place(tc_loss reason) {
    switch (reason) {
    case TC_LOSS_HOST_CUT_SNAPSHOTS:
    case TC_LOSS_HOST_CUT_FLAT_SNAPSHOTS:
    case TC_LOSS_HOST_CUT_GRAPHS:
    case TC_LOSS_DEVICE_CUT_FLAT_SNAPSHOTS:
    case TC_LOSS_HOST_CUT_EXPRESSIONS:
    case TC_LOSS_DEVICE_CUT_EXPRESSIONS: return false; /* the record's own row says so */
    case TC_LOSS_DAMAGED_DETAILS: return false;        /* no task is in doubt */
    default: return true;
    }
}

void tc_lose(tc_output *out, tc_place place, tc_loss reason, int64_t count) {
    out->merged.loss[reason] += count;
    if (tc_has_place(reason)) TC_ADD_ROW(out, losses, place, (uint8_t)reason, count);
}

void tc_add_text(tc_output *out, tc_place place, tc_text_kind kind, int32_t key, tc_cursor text) {
    TC_ADD_ROW(out, texts, place, (uint8_t)kind, key, (int64_t)out->merged.text.size,
               (int64_t)tc_left(&text));
    tc_vec_append(&out->merged.text, text.at, tc_left(&text));
}

void tc_add_example(tc_output *out, tc_place place, tc_loss reason, tc_cursor text) {
    if (out->has_example[reason] || !tc_left(&text)) return;
    out->has_example[reason] = true;
    tc_add_text(out, place, TC_TEXT_EXAMPLE, (int32_t)reason, text);
}

typedef struct {
    int32_t number;
    uint32_t size;
} message_heading;

void tc_add_error(tc_output *out, tc_errors_row row, tc_cursor message) {
    message_heading own = {(int32_t)out->message_numbers.count, (uint32_t)tc_left(&message)};
    uint64_t hash = tc_hash_text(message), found;
    for (; !out->messages.failed && (found = tc_map_get(&out->message_numbers, hash)); hash++) {
        message_heading other;
        const char *stored = out->messages.data + found - 1;
        memcpy(&other, stored, sizeof other);
        if (other.size != own.size || memcmp(stored + sizeof other, message.at, own.size)) continue;
        row.message = other.number;
        tc_add_row(out, TC_TABLE(errors), &row);
        return;
    }
    tc_map_put(&out->message_numbers, hash, out->messages.size + 1);
    tc_vec_append(&out->messages, &own, sizeof own);
    tc_vec_append(&out->messages, message.at, own.size);
    tc_add_text(out, row.place, TC_TEXT_MESSAGE, own.number, message);
    row.message = own.number;
    tc_add_row(out, TC_TABLE(errors), &row);
}

bool tc_output_failed(const tc_output *out) {
    bool failed = out->failed || out->merged.text.failed || out->filled.failed ||
                  out->messages.failed || out->message_numbers.failed;
    for (int table = 0; table < TC_N_TABLES; table++) failed |= out->rows[table].failed;
    return failed;
}

void tc_output_free(tc_output *out) {
    for (int table = 0; table < TC_N_TABLES; table++) tc_vec_free(&out->rows[table]);
    tc_vec_free(&out->merged.text);
    tc_map_free(&out->filled);
    tc_map_free(&out->message_numbers);
    tc_vec_free(&out->messages);
}
