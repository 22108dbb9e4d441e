/* What the AVX2 and the AVX-512 kernel share. */
#pragma once
#include "kernels/kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>

/* Any layout works. These two, of meta words and of 9.x op ids, get code with their constants.
 * Each of their fields lies within one aligned lane of its column's width. */
static const tc_word_layout tc_common_layouts[] = {
    {{{0, 15, 1}, {4, 15, 1}, {8, 255, 1}, {16, 255, 1}, {24, 255, 1}}},
    {{{0, 65535, 2}, {16, 1023, 2}, {26, 7, 1}, {29, 1, 1}, {30, 3, 1}}},
};

TC_INLINE bool tc_is_common(const tc_word_layout *layout, int which) {
    return memcmp(layout, &tc_common_layouts[which], sizeof *layout) == 0;
}

void tc_x86_end_stream(void);
void tc_avx2_mark_lines(const char *text, size_t size, const uint32_t *newlines, size_t n,
                        uint8_t *marks);
void tc_avx2_transpose(tc_rows to, tc_rows from, size_t rows, size_t cols, size_t width);
#endif
