/* 64-bit words to columns and back. */
#pragma once
#include "core.h"

enum { TC_LOW_FIELDS = 5, TC_FIELDS = 6 };

typedef struct {
    uint32_t shift, mask;
    uint32_t width; /* bytes per element of the field's column: 1, 2 or 4 */
} tc_field;

/* The fields of a word's low half. The sixth column is always the high half, as uint32. */
typedef struct {
    tc_field low[5];
} tc_word_layout;

tc_status tc_unpack_words(const tc_word_layout *layout, const uint64_t *words, size_t n,
                          void **columns, tc_share share);

/* A column whose bit is set in `constant` holds one element, which every word gets.
 * After an error the contents of `words` are unspecified. `error` may be NULL. */
tc_status tc_pack_words(const tc_word_layout *layout, void **columns, uint32_t constant, size_t n,
                        uint64_t *words, tc_share share, tc_error *error);
