/* Compares the vector kernel with the scalar one, sweeping lengths over exactly sized buffers. */
#include "api/tiles.h"
#include "harness.h"
#include "kernels/kernels.h"

static const tc_kernel *vector;
static const tc_share all = {0, 1};

static uint64_t next_random(void) {
    static uint64_t state = 1;
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static void *random_bytes(size_t size) {
    uint8_t *bytes = malloc(size ? size : 1);
    CHECK(bytes);
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(next_random() >> 32);
    return bytes;
}

static void test_words(const tc_word_layout *layout, size_t n) {
    uint64_t *words = random_bytes(8 * n), *again = random_bytes(8 * n);
    void *wanted[TC_FIELDS], *found[TC_FIELDS];
    for (int f = 0; f < TC_FIELDS; f++) {
        wanted[f] = random_bytes(n * tc_column_width(layout, f));
        found[f] = random_bytes(n * tc_column_width(layout, f));
    }
    tc_scalar_kernel.unpack(layout, words, n, wanted, false);
    /* Called directly, because tc_unpack_words does not stream on every processor. */
    vector->unpack(layout, words, n, found, true);
    if (vector->end_stream) vector->end_stream();
    for (int f = 0; f < TC_FIELDS; f++) {
        CHECK(memcmp(wanted[f], found[f], n * tc_column_width(layout, f)) == 0);
        memset(found[f], 0xa5, n * tc_column_width(layout, f));
    }
    for (tc_share share = {0, 1 + n % 3}; share.index < share.count; share.index++)
        CHECK(tc_unpack_words(layout, words, n, found, share) == TC_OK);
    for (int f = 0; f < TC_FIELDS; f++)
        CHECK(memcmp(wanted[f], found[f], n * tc_column_width(layout, f)) == 0);
    tc_error error;
    for (tc_share share = {0, 1 + n % 3}; share.index < share.count; share.index++)
        CHECK(tc_pack_words(layout, found, 0, n, again, share, &error) == TC_OK);
    CHECK(memcmp(words, again, 8 * n) == 0);
    for (uint32_t f = 0; n && f < TC_LOW_FIELDS; f++) {
        tc_field field = layout->low[f];
        uint64_t excess = (uint64_t)field.mask + 1, at = next_random() % n;
        if (excess >> 8 * field.width) continue;
        memcpy((char *)found[f] + at * field.width, &excess, field.width);
        CHECK(tc_pack_words(layout, found, 0, n, again, all, &error) == TC_OUT_OF_RANGE);
        CHECK(error.position == at && error.field == f && error.actual == excess);
        memcpy(found[f], wanted[f], n * field.width);
    }
    for (int f = 0; f < TC_FIELDS; f++) free(wanted[f]), free(found[f]);
    free(words), free(again);
}

static void test_lines(size_t size, unsigned spacing) {
    char *text = random_bytes(size);
    for (size_t i = 0; i < size; i++) {
        if ((uint8_t)text[i] < 0x20) text[i] = ']';
        if (next_random() % spacing == 0) text[i] = '\n';
    }
    if (size && next_random() % 2) text[next_random() % size] = (char)(next_random() % 0x20);
    uint32_t *newlines[2];
    uint8_t *marks[2];
    size_t n[2];
    bool dirty[2];
    for (int k = 0; k < 2; k++) {
        const tc_kernel *kernel = k ? vector : &tc_scalar_kernel;
        newlines[k] = random_bytes(4 * (size + TC_INDEX_SLACK));
        n[k] = kernel->index_lines(text, size, newlines[k], &dirty[k]);
        kernel->mark_lines(text, size, newlines[k], n[k], marks[k] = random_bytes(n[k]));
    }
    CHECK(n[0] == n[1] && dirty[0] == dirty[1]);
    CHECK(memcmp(newlines[0], newlines[1], 4 * n[0]) == 0 && memcmp(marks[0], marks[1], n[0]) == 0);
    free(text), free(newlines[0]), free(newlines[1]), free(marks[0]), free(marks[1]);
}

static void test_transpose(size_t rows, size_t cols, size_t width) {
    size_t size = rows * cols * width;
    uint8_t *from = random_bytes(size), *wanted = random_bytes(size), *found = random_bytes(size);
    tc_scalar_kernel.transpose((tc_rows){wanted, rows * width}, (tc_rows){from, cols * width}, rows,
                               cols, width);
    vector->transpose((tc_rows){found, rows * width}, (tc_rows){from, cols * width}, rows, cols,
                      width);
    CHECK(memcmp(wanted, found, size) == 0);
    free(from), free(wanted), free(found);
}

static void test_tile(tc_tile tile, size_t n_tiles) {
    size_t size = n_tiles * tile.rows * tile.cols * tile.width;
    /* Every other tile is padded. */
    static size_t calls;
    const size_t padding = calls++ % 2 && tile.box_rows_log2 && tile.box_cols_log2;
    const size_t rows = tile.rows - padding, cols = tile.cols - padding;
    const size_t unpadded = n_tiles * rows * cols * tile.width;
    uint8_t *matrix = random_bytes(unpadded), *wanted = random_bytes(size),
            *found = random_bytes(size);
    CHECK(tc_kernel_select("scalar") &&
          tc_tile_copy(&tile, rows, cols, true, matrix, wanted, n_tiles, all) == TC_OK);
    CHECK(tc_kernel_select(vector->name) &&
          tc_tile_copy(&tile, rows, cols, true, matrix, found, n_tiles, all) == TC_OK);
    CHECK(memcmp(wanted, found, size) == 0);
    for (tc_share share = {0, 7}; share.index < share.count; share.index++)
        CHECK(tc_tile_copy(&tile, rows, cols, false, found, wanted, n_tiles, share) == TC_OK);
    CHECK(memcmp(matrix, found, unpadded) == 0);
    free(matrix), free(wanted), free(found);
}

static void test_kernel(void) {
    const tc_word_layout layouts[] = {
        {{{0, 15, 1}, {4, 15, 1}, {8, 255, 1}, {16, 255, 1}, {24, 255, 1}}},
        {{{0, 65535, 2}, {16, 1023, 2}, {26, 7, 1}, {29, 1, 1}, {30, 3, 1}}},
        {{{0, 0xfffff, 4}, {20, 2047, 2}, {31, 0, 1}, {31, 0, 1}, {31, 1, 1}}},
    };
    for (int k = 0; k < 3; k++) {
        for (size_t n = 0; n < 300; n++) test_words(&layouts[k], n);
        test_words(&layouts[k], TC_STREAM_BYTES / 8 + 77);
    }
    for (size_t size = 0; size < 700; size++)
        for (unsigned spacing = 1; spacing < 300; spacing *= 6) test_lines(size, spacing);
    for (uint32_t log2 = 0; log2 < 4; log2++) {
        for (size_t rows = 1; rows < 70; rows += rows < 34 ? 1 : 15)
            for (size_t cols = 1; cols < 36; cols++) test_transpose(rows, cols, 1u << log2);
        for (int order = 0; order < 4; order++) {
            bool by_column = order & 2;
            test_tile((tc_tile){160, 608, by_column ? 5 - log2 : 4, by_column ? 4 : 5 - log2,
                                order & 1, by_column, 1u << log2},
                      log2 == 1 ? 90 : 2);
        }
        test_tile((tc_tile){160, 601, 0, 0, true, true, 1u << log2}, log2 == 1 ? 90 : 2);
    }
    printf("%s equals scalar for words, lines, transposes and tiles\n", vector->name);
}

int main(int argc, char **argv) {
    CHECK(argc < 2 || strcmp(tc_kernel_name(), argv[1]) == 0);
    /* The last one is the scalar kernel. */
    for (size_t i = 0; tc_kernel_available(i + 1); i++) {
        CHECK(tc_kernel_select(tc_kernel_available(i)));
        vector = tc_active_kernel();
        test_kernel();
    }
    return 0;
}
