/* A table's text that parses must render to the same text, blanks aside. */
#include "api/table.h"
#include "harness.h"

static tc_vec without_blanks(const char *text, size_t size) {
    tc_vec kept = {0};
    for (size_t i = 0; i < size; i++)
        if (!memchr(" \t\r\n.", text[i], 5)) tc_vec_append(&kept, text + i, 1);
    return kept;
}

static void parse(const char *text, size_t size, tc_vec *result) {
    tc_cell_layout layout;
    tc_error error = {0};
    size_t n_cells, next = 0, used;
    tc_status status = tc_table_measure(text, size, &layout, &n_cells, &error);
    /* Where the text is wrong, parsing must fail cleanly too, with whatever layout it is given. */
    size_t bytes = 8 * n_cells * (1 + layout.capacity[0] + layout.capacity[1] + layout.capacity[2]);
    uint64_t *words = malloc(bytes ? bytes : 1);
    tc_status parsed = tc_table_parse(&layout, text, size, words, n_cells, &error);
    CHECK(status == TC_OK || parsed != TC_OK);
    record_outcome(result, parsed, &error);
    if (parsed == TC_OK) {
        char *again = malloc(size + 1 + TC_MAX_CELL_TEXT);
        CHECK(tc_table_render(&layout, words, 0, &next, n_cells, again, size + 1 + TC_MAX_CELL_TEXT,
                              &used, &error) == TC_OK);
        tc_vec before = without_blanks(text, size), after = without_blanks(again, used);
        CHECK(next == n_cells && same_bytes(&before, &after));
        tc_vec_append(result, words, bytes);
        tc_vec_free(&before);
        tc_vec_free(&after);
        free(again);
    }
    free(words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return compare_kernels(parse, data, size);
}
