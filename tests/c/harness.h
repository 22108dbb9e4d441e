/* What the C tests share. */
#pragma once
#include "base/support.h"
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (condition) break;                                                                      \
        fprintf(stderr, "%s:%d: %s failed under %s\n", __FILE__, __LINE__, #condition,             \
                tc_kernel_name());                                                                 \
        abort();                                                                                   \
    } while (0)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Exactly sized, so that a sanitizer sees any read past the end. */
static inline void *copy_of(const void *data, size_t size) {
    void *copy = malloc(size ? size : 1);
    CHECK(copy);
    return size ? memcpy(copy, data, size) : copy;
}

static inline bool same_bytes(const tc_vec *a, const tc_vec *b) {
    return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

static inline void record_outcome(tc_vec *result, tc_status status, const tc_error *error) {
    uint64_t outcome[] = {status,        error->position, error->offset,
                          error->actual, error->limit,    error->field};
    tc_vec_append(result, outcome, sizeof outcome);
}

/* Runs `work` under the scalar kernel and under the best one, which must give the same bytes. */
static inline int compare_kernels(void (*work)(const char *, size_t, tc_vec *), const uint8_t *data,
                                  size_t size) {
    tc_vec results[2] = {{0}, {0}};
    for (int vector = 0; vector < 2; vector++) {
        char *text = copy_of(data, size);
        CHECK(tc_kernel_select(vector ? tc_kernel_available(0) : "scalar"));
        work(text, size, &results[vector]);
        free(text);
    }
    CHECK(same_bytes(&results[0], &results[1]));
    tc_vec_free(&results[0]);
    tc_vec_free(&results[1]);
    return 0;
}
