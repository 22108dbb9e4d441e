/* Any bytes survive being rendered as rows and parsed, and any text parses or fails in bounds. */
#include "api/formats.h"
#include "harness.h"

static void parse(const char *text, size_t size, tc_vec *result) {
    tc_vec rows = {0}, code = {0};
    tc_error error = {0};
    size_t used = 0;
    record_outcome(result, tc_hex_rows_parse(text, size, size / 6, result, &used, &error), &error);
    CHECK(used <= size && error.offset <= size);
    if (size == 0) return;
    CHECK(tc_hex_rows_render((const uint8_t *)text, size, size % 7, &rows) == TC_OK);
    CHECK(tc_hex_rows_parse(rows.data, rows.size, size, &code, &used, &error) == TC_OK);
    CHECK(used == rows.size - 1 && code.size == size && memcmp(code.data, text, size) == 0);
    tc_vec_free(&rows);
    tc_vec_free(&code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return compare_kernels(parse, data, size);
}
