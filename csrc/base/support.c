#include "base/support.h"
#include <stdlib.h>

bool tc_vec_grow(tc_vec *vec, size_t extra) {
    size_t capacity = TC_MAX(vec->size + extra, vec->capacity + vec->capacity / 2 + 64);
    char *data = vec->failed ? NULL : realloc(vec->data, capacity);
    if (!data) {
        vec->failed = true;
        return false;
    }
    vec->data = data;
    vec->capacity = capacity;
    return true;
}

void tc_vec_append_long(tc_vec *vec, const void *bytes, size_t size) {
    tc_vec_append(vec, bytes, size);
}

void tc_vec_repeat(tc_vec *vec, char byte, size_t count) {
    if (count == 0 || !tc_vec_reserve(vec, count)) return;
    memset(vec->data + vec->size, byte, count);
    vec->size += count;
}

void tc_vec_free(tc_vec *vec) {
    free(vec->data);
    *vec = (tc_vec){0};
}

static bool rehash(tc_map *map) {
    tc_map old = *map;
    size_t capacity = old.capacity ? old.capacity * 2 : 16;
    tc_map_entry *entries = calloc(capacity, sizeof *entries);
    if (!entries) return false;
    map->entries = entries;
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value) *tc_map_probe(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
    return true;
}

void tc_map_put(tc_map *map, uint64_t key, uint64_t value) {
    if (map->count * 2 >= map->capacity && !rehash(map)) {
        map->failed = true;
        return;
    }
    tc_map_entry *entry = tc_map_probe(map, key);
    map->count += entry->value == 0;
    *entry = (tc_map_entry){key, value};
}

void tc_map_clear(tc_map *map) {
    if (map->entries) memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

void tc_map_free(tc_map *map) {
    free(map->entries);
    *map = (tc_map){.failed = map->failed};
}
