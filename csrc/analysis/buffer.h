/* What has been written of one buffer since it was allocated. */
#pragma once
#include "analysis/region.h"
#include "api/memory.h"

/* Tensors at one address that agree in these have the same bytes. */
typedef struct {
    int64_t elements, size, bits;
} tc_extent;

/* Start it zeroed. */
typedef struct {
    int64_t base;
    tc_vec shapes;    /* each that it was seen under, with what is written of that */
    tc_extent filled; /* of the last tensor that was written in full */
    size_t n_writes;
    int32_t writers[TC_MOST_WRITERS], n_writers;
    bool is_whole, has_empty_write;
    /* These are its owner's. */
    bool is_argument, is_read, is_in_slot, may_be_in_slot;
    uint64_t last_instance;
} tc_buffer;

/* Makes it unwritten. */
void tc_buffer_clear(tc_buffer *buffer);
void tc_buffer_free(tc_buffer *buffer);

/* The functions below return false if memory ran out. `label` is -1 for none. */
bool tc_buffer_write(tc_buffer *buffer, const tc_view *view, const tc_box *box, tc_extent extent,
                     int32_t label);
/* Appends a tc_gap for each part of the box that is not written. */
bool tc_buffer_find_gaps(tc_buffer *buffer, const tc_view *view, const tc_box *box, bool is_lenient,
                         int64_t row, tc_vec *gaps);
/* The same for all of the shape that it was first seen under. */
bool tc_buffer_find_all_gaps(tc_buffer *buffer, bool is_lenient, tc_vec *gaps);
