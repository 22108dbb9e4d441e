/* Rows of dyn_topo.txt that parse account for every successor. */
#include "api/formats.h"
#include "harness.h"

static void parse(const char *text, size_t size, tc_vec *result) {
    tc_topo_columns columns = {',', 0, 1, 2, 7, 5, 4, 9, 3, 6, .successors = 11, .named = 12};
    columns.stand_together = size % 2;
    columns.named += columns.stand_together;
    tc_vec rows = {0}, successors = {0};
    tc_error error = {0};
    tc_status status = tc_topo_parse(&columns, text, size, &rows, &successors, &error);
    int64_t total = 0;
    for (size_t i = 0; i < TC_COUNT(rows, tc_topo_row); i++)
        total += TC_ITEMS(rows, tc_topo_row)[i].successors;
    CHECK(status == TC_OK ? (size_t)total == TC_COUNT(successors, uint32_t) : error.offset < size);
    record_outcome(result, status, &error);
    tc_vec_append(result, successors.data, successors.size);
    tc_vec_free(&rows);
    tc_vec_free(&successors);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return compare_kernels(parse, data, size);
}
