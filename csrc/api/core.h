/* Status codes, buffers and kernel choice.
 *
 * The headers in this folder are also cffi's declarations, so they hold no macros and no
 * inline code. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    TC_OK,
    TC_NO_MEMORY,
    TC_OVERLAP, /* an output shares memory with another argument */
    TC_UNALIGNED,
    TC_OUT_OF_RANGE,  /* `actual` is above `limit` */
    TC_OVER_CAPACITY, /* list `field` of cell `position` counts `actual`, and holds `limit` */
    TC_MALFORMED,     /* text that the format does not allow */
    TC_WRONG_NUMBER,  /* an item numbered `actual` where `limit` belongs */
    TC_TOO_FEW,       /* the text ends after `actual` of `limit` items */
    TC_TOO_MANY       /* the text goes on after `limit` items */
} tc_status;

/* Filled in with any status other than TC_OK and TC_NO_MEMORY. */
typedef struct {
    uint64_t position; /* index of the word, cell or element */
    uint64_t offset;   /* byte offset, when the input is text */
    uint64_t actual, limit;
    uint32_t field;
} tc_error;

/* One of `count` equal shares of a job, so that as many threads can do it. */
typedef struct {
    uint32_t index, count;
} tc_share;

/* Bytes that grow, for results whose size only the input can tell. Start it zeroed.
 * After a failed allocation `failed` stays set, so a writer checks once, at its end. */
typedef struct {
    char *data;
    size_t size, capacity;
    bool failed;
} tc_vec;

void tc_vec_free(tc_vec *vec);

/* The kernels that this CPU can run, best first; NULL past the last. */
const char *tc_kernel_available(size_t index);
const char *tc_kernel_name(void);
bool tc_kernel_select(const char *name);
