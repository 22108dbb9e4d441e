/* Columns to lines of text. What stands between the values makes them CSV or JSON. */
#include "api/formats.h"
#include "base/text.h"
#include <stdlib.h>

enum { NUMBER_ROOM = 48, ROWS_AT_ONCE = 128, COPY_STEP = 16 };

/* Text that a block's rows have in common, and then the column that follows it, if any. Most
 * columns are the same throughout a block, and are spelled only once. */
typedef struct {
    const char *text;
    size_t size;
    const tc_text_column *column;
} segment;

TC_INLINE uint64_t value_at(const tc_text_column *column, size_t row) {
    const char *at = column->values + row * column->width;
    switch (column->width) {
    case 1: return *(const uint8_t *)at;
    case 2: return *(const uint16_t *)(const void *)at;
    case 4: return *(const uint32_t *)(const void *)at;
    default: return tc_load8(at);
    }
}

TC_INLINE bool is_null(const tc_text_column *column, uint64_t value) {
    return column->null && value == UINT64_MAX >> (64 - 8 * column->width);
}

static size_t longest_row(const tc_text_column *columns, size_t n_columns) {
    size_t total = 0;
    for (const tc_text_column *column = columns; column < columns + n_columns; column++) {
        size_t longest = TC_MAX((size_t)NUMBER_ROOM, column->null_size);
        for (size_t i = 0; i < column->n_names; i++)
            longest = TC_MAX(longest, (size_t)(column->name_ends[i + 1] - column->name_ends[i]));
        total += column->before_size + longest;
    }
    return total;
}

static char *put_quoted(char *out, uint64_t value) {
    const bool is_negative = value >> 63;
    out = is_negative ? TC_PUT(out, "\"-") : TC_PUT(out, "\"");
    return TC_PUT(tc_put_decimal(out, is_negative ? -value : value), "\"");
}

/* A name's number must be in range. */
TC_INLINE char *put_value(char *out, const tc_text_column *column, size_t row) {
    const uint64_t value = value_at(column, row), sign = UINT64_C(1) << (8 * column->width - 1);
    if (is_null(column, value)) return tc_put_bytes(out, column->null, column->null_size);
    if (column->spelling == TC_AS_HEX) return tc_put_hex(out, value);
    if (column->spelling == TC_AS_NAME) {
        const int64_t *ends = column->name_ends + value;
        return tc_put_bytes(out, column->names + ends[0], (size_t)(ends[1] - ends[0]));
    }
    const uint64_t largest_exact = (UINT64_C(1) << 53) - 1;
    if (column->spelling == TC_AS_JSON_INT64 && value + largest_exact > 2 * largest_exact)
        return put_quoted(out, value);
    if (column->spelling != TC_AS_UNSIGNED && (value & sign))
        return tc_put_decimal(TC_PUT(out, "-"), 2 * sign - value);
    if (value >= 100000000) return tc_put_decimal(out, value);
    if (value >= 10) return tc_put_short_decimal(out, (uint32_t)value);
    *out = (char)('0' + value);
    return out + 1;
}

static bool is_constant(const tc_text_column *column, size_t first, size_t end) {
    const char *values = column->values + first * column->width;
    return !memcmp(values, values + column->width, (end - first - 1) * column->width);
}

/* Writes the common text to `common`. The last segment has no column. */
static tc_status plan_block(const tc_text_column *columns, size_t n_columns, size_t first,
                            size_t end, tc_cursor after, char *common, segment *plan,
                            tc_error *error) {
    plan->text = common;
    for (const tc_text_column *column = columns; column < columns + n_columns; column++) {
        const bool is_common = is_constant(column, first, end);
        const size_t checked = column->spelling != TC_AS_NAME ? first : is_common ? first + 1 : end;
        for (size_t row = first; row < checked; row++)
            if (value_at(column, row) >= column->n_names && !is_null(column, value_at(column, row)))
                return tc_fail(error, TC_OUT_OF_RANGE,
                               (tc_error){.position = row,
                                          .actual = value_at(column, row),
                                          .limit = column->n_names - 1,
                                          .field = (uint32_t)(column - columns)});
        common = tc_put_bytes(common, column->before, column->before_size);
        if (is_common) {
            common = put_value(common, column, first);
        } else {
            *plan = (segment){plan->text, (size_t)(common - plan->text), column};
            (++plan)->text = common;
        }
    }
    common = tc_put_bytes(common, after.at, tc_left(&after));
    *plan = (segment){plan->text, (size_t)(common - plan->text), NULL};
    return TC_OK;
}

TC_INLINE char *put_row(char *out, const segment *plan, size_t row) {
    for (;; plan++) {
        for (size_t at = 0; at < plan->size; at += COPY_STEP)
            memcpy(out + at, plan->text + at, COPY_STEP);
        out += plan->size;
        if (!plan->column) return out;
        out = put_value(out, plan->column, row);
    }
}

tc_status tc_rows_render(const tc_text_column *columns, size_t n_columns, size_t first, size_t end,
                         const char *after, size_t after_size, tc_vec *text, tc_error *error) {
    const size_t room = longest_row(columns, n_columns) + after_size + COPY_STEP;
    char *common = calloc(room, 1);
    segment *plan = malloc((n_columns + 1) * sizeof *plan);
    tc_status status = common && plan ? TC_OK : TC_NO_MEMORY;
    for (size_t row = first; status == TC_OK && row < end;) {
        const size_t block_end = TC_MIN(row + ROWS_AT_ONCE, end);
        status = plan_block(columns, n_columns, row, block_end,
                            (tc_cursor){after, after + after_size}, common, plan, error);
        for (; status == TC_OK && row < block_end; row++) {
            if (!tc_vec_reserve(text, room))
                status = TC_NO_MEMORY;
            else
                text->size = (size_t)(put_row(text->data + text->size, plan, row) - text->data);
        }
        /* Growing a step at a time would copy the text again and again. */
        if (row - first == ROWS_AT_ONCE) tc_vec_reserve(text, text->size * (end - row) / 100);
    }
    free(common);
    free(plan);
    return status;
}
