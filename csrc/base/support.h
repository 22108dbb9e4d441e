/* Small pieces that every module uses: error reports, growing buffers and a hash map. */
#pragma once
#include "api/core.h"
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tilecodec needs a little-endian machine"
#endif

#define TC_INLINE static inline __attribute__((always_inline))
#define TC_LIKELY(x) __builtin_expect(!!(x), 1)
#define TC_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define TC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TC_MAX(a, b) ((a) > (b) ? (a) : (b))
/* 2^32 and 2^64 over the golden ratio. The high bits of a product with one are a good hash. */
#define TC_GOLDEN_RATIO_32 UINT32_C(0x9e3779b1)
#define TC_GOLDEN_RATIO_64 UINT64_C(0x9e3779b97f4a7c15)

TC_INLINE tc_status tc_fail(tc_error *error, tc_status status, tc_error detail) {
    *error = detail;
    return status;
}

TC_INLINE bool tc_overlap(const void *a, size_t a_size, const void *b, size_t b_size) {
    return a_size && b_size && (uintptr_t)a < (uintptr_t)b + b_size &&
           (uintptr_t)b < (uintptr_t)a + a_size;
}

bool tc_vec_grow(tc_vec *vec, size_t extra);

TC_INLINE bool tc_vec_reserve(tc_vec *vec, size_t extra) {
    return TC_LIKELY(vec->capacity - vec->size >= extra) || tc_vec_grow(vec, extra);
}

TC_INLINE void tc_vec_append(tc_vec *vec, const void *bytes, size_t size) {
    if (size == 0 || !tc_vec_reserve(vec, size)) return;
    memcpy(vec->data + vec->size, bytes, size);
    vec->size += size;
}

/* Not inline, where GCC would choose a string instruction over the faster library copy. */
void tc_vec_append_long(tc_vec *vec, const void *bytes, size_t size);
void tc_vec_repeat(tc_vec *vec, char byte, size_t count);

#define TC_PUSH(vec, type, ...) tc_vec_append(vec, &(type){__VA_ARGS__}, sizeof(type))
#define TC_ITEMS(vec, type) ((type *)(void *)(vec).data)
#define TC_COUNT(vec, type) ((vec).size / sizeof(type))

typedef struct {
    uint64_t key, value;
} tc_map_entry;

/* Maps any key to a value other than 0. Start it zeroed. */
typedef struct {
    tc_map_entry *entries;
    size_t count, capacity;
    bool failed;
} tc_map;

TC_INLINE tc_map_entry *tc_map_probe(const tc_map *map, uint64_t key) {
    size_t at = (size_t)(((key ^ key >> 29) * TC_GOLDEN_RATIO_64) >> 29);
    for (;; at++) {
        tc_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (entry->value == 0 || entry->key == key) return entry;
    }
}

/* Returns 0 for a missing key. */
TC_INLINE uint64_t tc_map_get(const tc_map *map, uint64_t key) {
    return map->capacity ? tc_map_probe(map, key)->value : 0;
}

void tc_map_put(tc_map *map, uint64_t key, uint64_t value);
/* Empties the map, and keeps its memory. */
void tc_map_clear(tc_map *map);
/* Empties the map, which can then be used again. */
void tc_map_free(tc_map *map);

TC_INLINE size_t tc_share_start(tc_share share, size_t n) {
    return n / share.count * share.index + TC_MIN(n % share.count, (size_t)share.index);
}

TC_INLINE size_t tc_share_end(tc_share share, size_t n) {
    return tc_share_start((tc_share){share.index + 1, share.count}, n);
}

/* For a few aligned 64-bit words, this is faster than a call of memcmp. */
TC_INLINE bool tc_have_same_words(const void *a, const void *b, size_t size) {
    uint64_t differences = 0;
    for (size_t i = 0; i < size / sizeof differences; i++)
        differences |= ((const uint64_t *)a)[i] ^ ((const uint64_t *)b)[i];
    return !differences;
}
