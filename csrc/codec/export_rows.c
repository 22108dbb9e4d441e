/* Columns to lines of text. What stands between the values makes them CSV or JSON. */
#include "api/formats.h"
#include "base/text.h"

enum { NUMBER_ROOM = 48 };

TC_INLINE uint64_t value_at(const tc_text_column *column, size_t row) {
    const char *at = column->values + row * column->width;
    switch (column->width) {
    case 1: return *(const uint8_t *)at;
    case 2: return *(const uint16_t *)(const void *)at;
    case 4: return *(const uint32_t *)(const void *)at;
    default: return tc_load8(at);
    }
}

static size_t longest_row(const tc_text_column *columns, size_t n_columns) {
    size_t total = 0;
    for (const tc_text_column *column = columns; column < columns + n_columns; column++) {
        size_t longest = NUMBER_ROOM;
        for (size_t i = 0; i < column->n_names; i++)
            longest = TC_MAX(longest, (size_t)(column->name_ends[i + 1] - column->name_ends[i]));
        total += column->before_size + longest;
    }
    return total;
}

tc_status tc_rows_render(const tc_text_column *columns, size_t n_columns, size_t first, size_t end,
                         const char *after, size_t after_size, tc_vec *text, tc_error *error) {
    size_t room = longest_row(columns, n_columns) + after_size;
    for (size_t row = first; row < end; row++) {
        if (!tc_vec_reserve(text, room)) return TC_NO_MEMORY;
        char *out = text->data + text->size;
        for (const tc_text_column *column = columns; column < columns + n_columns; column++) {
            uint64_t value = value_at(column, row), sign = UINT64_C(1) << (8 * column->width - 1);
            if (column->before_size == 1)
                *out++ = *column->before;
            else
                out = tc_put_bytes(out, column->before, column->before_size);
            if (column->spelling == TC_AS_HEX) {
                out = tc_put_hex(out, value);
            } else if (column->spelling == TC_AS_NAME) {
                if (value >= column->n_names)
                    return tc_fail(error, TC_OUT_OF_RANGE,
                                   (tc_error){.position = row,
                                              .actual = value,
                                              .limit = column->n_names - 1,
                                              .field = (uint32_t)(column - columns)});
                const int64_t *ends = column->name_ends + value;
                out = tc_put_bytes(out, column->names + ends[0], (size_t)(ends[1] - ends[0]));
            } else if (column->spelling == TC_AS_SIGNED && (value & sign)) {
                out = tc_put_decimal(TC_PUT(out, "-"), 2 * sign - value);
            } else {
                out = tc_put_decimal(out, value);
            }
        }
        text->size = (size_t)(tc_put_bytes(out, after, after_size) - text->data);
    }
    return TC_OK;
}
