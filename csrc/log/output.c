#include "log/output.h"

#define AS_DESCRIPTION(name) {#name, sizeof(tc_##name##_row)},
static const struct {
    const char *name;
    size_t row_size;
} tables[] = {TC_TABLES(AS_DESCRIPTION)};

const char *tc_table_name(size_t table) {
    return table < TC_N_TABLES ? tables[table].name : NULL;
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

void tc_lose(tc_output *out, tc_place place, tc_loss reason, int64_t count) {
    out->merged.loss[reason] += count;
    switch (reason) {
    case TC_LOSS_HOST_CUT_SNAPSHOTS:
    case TC_LOSS_HOST_CUT_FLAT_SNAPSHOTS:
    case TC_LOSS_HOST_CUT_GRAPHS:
    case TC_LOSS_DEVICE_CUT_FLAT_SNAPSHOTS: break; /* the record's own row says so */
    default: TC_ADD_ROW(out, losses, place, (uint8_t)reason, count);
    }
}

bool tc_output_failed(const tc_output *out) {
    bool failed = out->failed || out->merged.text.failed || out->filled.failed;
    for (int table = 0; table < TC_N_TABLES; table++) failed |= out->rows[table].failed;
    return failed;
}

void tc_output_free(tc_output *out) {
    for (int table = 0; table < TC_N_TABLES; table++) tc_vec_free(&out->rows[table]);
    tc_vec_free(&out->merged.text);
    tc_map_free(&out->filled);
}
