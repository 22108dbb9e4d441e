/* Rows of the operand file that parse account for every axis. */
#include "api/formats.h"
#include "harness.h"

static void parse(const char *text, size_t size, tc_vec *result) {
    const tc_operand_file_columns columns = {',', 13, 0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11};
    tc_vec rows = {0}, axes = {0};
    tc_error error = {0};
    tc_status status = tc_operand_file_parse(&columns, text, size, &rows, &axes, &error);
    size_t total = 0;
    for (size_t i = 0; i < TC_COUNT(rows, tc_operand_file_row); i++) {
        tc_operand_file_row row = TC_ITEMS(rows, tc_operand_file_row)[i];
        CHECK(row.size >= 0 && row.rank <= 6 && (row.task | row.func | row.op | row.key) >= 0);
        total += row.rank;
    }
    CHECK(total == TC_COUNT(axes, tc_axis) && (status == TC_OK || error.offset < size));
    record_outcome(result, status, &error);
    tc_vec_append(result, axes.data, axes.size);
    tc_vec_free(&rows);
    tc_vec_free(&axes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return compare_kernels(parse, data, size);
}
