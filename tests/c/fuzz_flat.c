/* A flat table that parses has entries that ascend, inside its size. */
#include "api/table.h"
#include "harness.h"

static void parse(const char *text, size_t size, tc_vec *result) {
    tc_vec entries = {0};
    tc_error error = {0};
    uint32_t n_cells = 0;
    record_outcome(result, tc_flat_parse(text, size, &n_cells, &entries, &error), &error);
    CHECK(n_cells <= TC_MAX_CELLS && error.offset <= size);
    const tc_flat_entry *found = TC_ITEMS(entries, tc_flat_entry);
    for (size_t i = 0; i < TC_COUNT(entries, tc_flat_entry); i++) {
        CHECK(found[i].cell < n_cells && (i == 0 || found[i - 1].cell < found[i].cell));
        int64_t fields[] = {found[i].cell, found[i].func, found[i].op, found[i].tag};
        tc_vec_append(result, fields, sizeof fields);
    }
    tc_vec_free(&entries);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return compare_kernels(parse, data, size);
}
