/* The code sections of a program text: "&0x000010: 0x0d 0xb4 ...". */
#include "api/formats.h"
#include "base/text.h"

enum { ROW_BYTES = 16, ROW_TEXT = 128 };

static unsigned offset_digits(size_t offset) {
    return TC_MAX(tc_hex_length(offset), 6);
}

tc_status tc_hex_rows_render(const uint8_t *code, size_t size, size_t indent, tc_vec *text) {
    static const char digits[] = "0123456789abcdef";
    for (size_t start = 0; start < size; start += ROW_BYTES) {
        tc_vec_repeat(text, ' ', indent);
        if (text->failed || !tc_vec_reserve(text, ROW_TEXT)) return TC_NO_MEMORY;
        char *out = TC_PUT(text->data + text->size, "&0x");
        out = TC_PUT(tc_put_padded_hex(out, start, offset_digits(start)), ":");
        for (size_t i = start; i < TC_MIN(start + ROW_BYTES, size); i++) {
            out = TC_PUT(out, " 0x");
            *out++ = digits[code[i] >> 4];
            *out++ = digits[code[i] & 15];
        }
        *out++ = '\n';
        text->size = (size_t)(out - text->data);
    }
    return TC_OK;
}

static bool take_row(tc_cursor *c, size_t start, size_t n, uint8_t *row) {
    uint64_t value;
    const char *first = c->at;
    if (!(TC_TAKE(c, "&0x") && tc_take_hex(c, &value) && value == start &&
          c->at - first == 3 + offset_digits(start) && TC_TAKE(c, ":")))
        return false;
    for (size_t i = 0; i < n; i++) {
        const char *before = c->at;
        if (!(TC_TAKE(c, " 0x") && tc_take_hex(c, &value) && c->at - before == 5)) return false;
        row[i] = (uint8_t)value;
    }
    tc_cursor rest = *c;
    while (TC_TAKE(&rest, " ") || TC_TAKE(&rest, "\t") || TC_TAKE(&rest, "\r")) {
    }
    return TC_SEES_START_OF(&rest, "\n");
}

tc_status tc_hex_rows_parse(const char *text, size_t text_size, size_t size, tc_vec *code,
                            size_t *used, tc_error *error) {
    tc_cursor c = {text, text + text_size};
    for (size_t start = 0; start < size; start += ROW_BYTES) {
        uint8_t row[ROW_BYTES];
        size_t n = TC_MIN(size - start, ROW_BYTES);
        tc_skip_blanks(&c);
        tc_error detail = {.position = start, .offset = (uint64_t)(c.at - text), .limit = size};
        if (!take_row(&c, start, n, row)) return tc_fail(error, TC_MALFORMED, detail);
        tc_vec_append(code, row, n);
    }
    *used = (size_t)(c.at - text);
    return code->failed ? TC_NO_MEMORY : TC_OK;
}
