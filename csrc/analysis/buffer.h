/* What has been written of one buffer since it was allocated. */
#pragma once
#include "analysis/region.h"
#include "api/memory.h"

/* Tensors at one address that agree in these have the same bytes. */
typedef struct {
    int64_t elements, size, bits;
} tc_extent;

typedef struct {
    int64_t source, id; /* as in `tc_uses` */
} tc_writer;

/* Start it zeroed. */
typedef struct {
    tc_vec shapes;    /* each that it was seen under, with what is written of that */
    tc_extent filled; /* of the last tensor that was written in full */
    size_t n_writes;
    tc_writer writers[TC_MOST_WRITERS];
    int n_writers;
    bool is_whole, has_empty_write;
    /* These are its owner's. */
    bool is_argument, is_read, is_in_slot, may_be_in_slot;
    uint64_t last_instance, last_reader, era;
} tc_buffer;

/* Makes it unwritten. */
void tc_buffer_clear(tc_buffer *buffer);
void tc_buffer_free(tc_buffer *buffer);

/* The functions below return false if memory ran out. */
bool tc_buffer_write(tc_buffer *buffer, const tc_view *view, const tc_box *box, tc_extent extent,
                     tc_writer writer);
/* Appends a tc_unwritten_box for each part of the box that is not written. With `needs_some`, it
 * does so only if nothing of the box is written. The unwritten boxes are like `model` in `row` and
 * `is_certain`, unless writes under another shape cannot be compared with the box. */
bool tc_buffer_find_unwritten_boxes(tc_buffer *buffer, const tc_view *view, const tc_box *box,
                                    bool needs_some, tc_unwritten_box model,
                                    tc_vec *unwritten_boxes);
/* Appends the certain unwritten boxes in all of the shape that it was first seen under. */
bool tc_buffer_find_all_unwritten_boxes(tc_buffer *buffer, tc_vec *unwritten_boxes);
