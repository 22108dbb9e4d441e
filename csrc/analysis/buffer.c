#include "analysis/buffer.h"
#include "base/support.h"

typedef struct {
    tc_view view;
    tc_region written;
    /* The buffer's writes when those of its other shapes were last added. */
    size_t n_writes_seen;
    bool may_lack_writes;
    /* Of the writes under this shape: whether one lay partly on earlier ones, the box around them,
     * and their least and greatest extents. */
    bool has_writes, has_overlap;
    tc_box around;
    int64_t least[TC_BOX_AXES], most[TC_BOX_AXES];
} shape;

static void free_shapes(tc_buffer *buffer) {
    for (size_t i = 0; i < TC_COUNT(buffer->shapes, shape); i++)
        tc_region_free(&TC_ITEMS(buffer->shapes, shape)[i].written);
    buffer->shapes.size = 0;
}

/* Mostly the next tensor at an address has the shape of the last, so an only shape is kept. */
void tc_buffer_clear(tc_buffer *buffer) {
    if (TC_COUNT(buffer->shapes, shape) == 1) {
        shape *only = TC_ITEMS(buffer->shapes, shape);
        tc_region_clear(&only->written);
        only->n_writes_seen = 0;
        only->view.width = 0;
        only->may_lack_writes = only->has_writes = only->has_overlap = false;
    } else {
        free_shapes(buffer);
    }
    buffer->n_writes = 0;
    buffer->n_writers = 0;
    buffer->filled.elements = 0;
    buffer->is_whole = buffer->has_empty_write = false;
}

void tc_buffer_free(tc_buffer *buffer) {
    free_shapes(buffer);
    tc_vec_free(&buffer->shapes);
}

static shape *shape_for(tc_buffer *buffer, const tc_view *view) {
    const size_t count = TC_COUNT(buffer->shapes, shape);
    for (size_t i = 0; i < count; i++) {
        shape *own = &TC_ITEMS(buffer->shapes, shape)[i];
        if (own->view.rank != view->rank || memcmp(own->view.raw, view->raw, sizeof view->raw))
            continue;
        if (!own->view.width && view->width) own->view = *view;
        if (!view->width || own->view.width == view->width) return own;
    }
    TC_PUSH(&buffer->shapes, shape, .view = *view);
    return buffer->shapes.failed ? NULL : &TC_ITEMS(buffer->shapes, shape)[count];
}

static void note_writer(tc_buffer *buffer, tc_writer writer) {
    for (int i = 0; i < buffer->n_writers; i++)
        if (buffer->writers[i].source == writer.source) return;
    if (buffer->n_writers < TC_MOST_WRITERS) buffer->writers[buffer->n_writers++] = writer;
}

/* Returns false if there is none. */
static bool first_part(const shape *own, const tc_box *box, bool inside, tc_box *part) {
    tc_vec room = {.data = (char *)part, .capacity = sizeof *part};
    tc_region_parts(&own->written, box, inside, 1, &room);
    return room.size;
}

static void note_extents(shape *own, const tc_box *box) {
    tc_box part;
    if (own->has_writes && !own->has_overlap && tc_boxes_meet(&own->around, box))
        own->has_overlap = first_part(own, box, true, &part) && first_part(own, box, false, &part);
    if (!own->has_writes) own->around = *box;
    for (int axis = 0; axis < own->view.rank; axis++) {
        const int64_t extent = box->end[axis] - box->low[axis];
        own->around.low[axis] = TC_MIN(own->around.low[axis], box->low[axis]);
        own->around.end[axis] = TC_MAX(own->around.end[axis], box->end[axis]);
        own->least[axis] = own->has_writes ? TC_MIN(own->least[axis], extent) : extent;
        own->most[axis] = own->has_writes ? TC_MAX(own->most[axis], extent) : extent;
    }
    own->has_writes = true;
}

bool tc_buffer_write(tc_buffer *buffer, const tc_view *view, const tc_box *box, tc_extent extent,
                     tc_writer writer) {
    shape *own = shape_for(buffer, view);
    if (!own) return false;
    buffer->n_writes++;
    note_writer(buffer, writer);
    note_extents(own, box);
    if (!tc_region_add(&own->written, view, box)) return false;
    if (tc_region_is_all(&own->written, view)) buffer->filled = extent;
    return true;
}

static bool add_other_shapes(tc_buffer *buffer, shape *own) {
    tc_vec boxes = {0};
    tc_reshape_result result = TC_RESHAPED;
    for (size_t i = 0; i < TC_COUNT(buffer->shapes, shape) && result != TC_RESHAPE_FAILED; i++) {
        const shape *other = &TC_ITEMS(buffer->shapes, shape)[i];
        if (other == own) continue;
        tc_box whole;
        tc_cover_whole(&other->view, &whole);
        boxes.size = 0;
        tc_region_parts(&other->written, &whole, true, SIZE_MAX, &boxes);
        for (size_t k = 0; k < TC_COUNT(boxes, tc_box) && result != TC_RESHAPE_FAILED; k++) {
            const tc_box *box = &TC_ITEMS(boxes, tc_box)[k];
            result = tc_region_add_reshaped(&own->written, &own->view, &other->view, box);
            own->may_lack_writes |= result == TC_NOT_COMPARABLE;
        }
    }
    own->n_writes_seen = buffer->n_writes;
    const bool has_failed = boxes.failed || result == TC_RESHAPE_FAILED;
    tc_vec_free(&boxes);
    return !has_failed;
}

static bool moves_along(const shape *own, int axis) {
    return own->around.end[axis] - own->around.low[axis] > own->most[axis];
}

static tc_unwritten_cause cause_in(const shape *own, const tc_box *unwritten) {
    if (own->has_overlap) return TC_UNWRITTEN_OTHER;
    bool moves = false;
    for (int axis = 0; axis < own->view.rank; axis++) moves |= moves_along(own, axis);
    for (int axis = 0; axis < own->view.rank; axis++) {
        if (unwritten->low[axis] < own->around.end[axis]) continue;
        if (own->least[axis] < own->most[axis]) return TC_UNWRITTEN_SMALL_WRITE;
        if (moves_along(own, axis)) return TC_UNWRITTEN_SHORT_LOOP;
        const bool has_room = own->view.raw[axis] - own->around.end[axis] >= own->most[axis];
        return has_room && !moves ? TC_UNWRITTEN_SHORT_LOOP : TC_UNWRITTEN_SMALL_WRITE;
    }
    return TC_UNWRITTEN_OTHER;
}

/* Where all writes are under other shapes, it goes by the first unwritten box in the first of
 * those. */
static tc_unwritten_cause cause_of(const tc_buffer *buffer, const shape *own,
                                   const tc_box *unwritten) {
    if (buffer->has_empty_write) return TC_UNWRITTEN_SMALL_WRITE;
    if (!buffer->n_writes) return TC_UNWRITTEN_NO_WRITE;
    if (own->has_writes) return cause_in(own, unwritten);
    for (size_t i = 0; i < TC_COUNT(buffer->shapes, shape); i++) {
        const shape *other = &TC_ITEMS(buffer->shapes, shape)[i];
        tc_box whole, first;
        tc_cover_whole(&other->view, &whole);
        if (other->has_writes && first_part(other, &whole, false, &first))
            return cause_in(other, &first);
    }
    return TC_UNWRITTEN_OTHER;
}

static bool list_unwritten_boxes(const tc_buffer *buffer, const shape *own, const tc_box *box,
                                 tc_unwritten_box unwritten, tc_vec *unwritten_boxes) {
    tc_vec parts = {0};
    tc_region_parts(&own->written, box, false, TC_MOST_UNWRITTEN_BOXES, &parts);
    for (size_t i = 0; i < TC_COUNT(parts, tc_box); i++) {
        const tc_box *part = &TC_ITEMS(parts, tc_box)[i];
        unwritten.cause = cause_of(buffer, own, part);
        memcpy(unwritten.low, part->low, sizeof unwritten.low);
        memcpy(unwritten.end, part->end, sizeof unwritten.end);
        for (int k = 0; k < TC_MOST_WRITERS; k++)
            unwritten.writers[k] = k < buffer->n_writers ? buffer->writers[k].id : -1;
        tc_vec_append(unwritten_boxes, &unwritten, sizeof unwritten);
    }
    const bool has_failed = parts.failed || unwritten_boxes->failed;
    tc_vec_free(&parts);
    return !has_failed;
}

/* Returns NULL if memory ran out. */
static shape *shape_with_all_writes(tc_buffer *buffer, const tc_view *view, const tc_box *box) {
    shape *own = shape_for(buffer, view);
    if (!own || own->n_writes_seen == buffer->n_writes || tc_region_holds(&own->written, box))
        return own;
    return add_other_shapes(buffer, own) ? own : NULL;
}

bool tc_buffer_find_unwritten_boxes(tc_buffer *buffer, const tc_view *view, const tc_box *box,
                                    bool needs_some, tc_unwritten_box model,
                                    tc_vec *unwritten_boxes) {
    const shape *own = shape_with_all_writes(buffer, view, box);
    if (!own) return false;
    tc_box part;
    if (needs_some ? first_part(own, box, true, &part) : tc_region_holds(&own->written, box))
        return true;
    model.is_certain &= !own->may_lack_writes;
    return list_unwritten_boxes(buffer, own, box, model, unwritten_boxes);
}

bool tc_buffer_find_all_unwritten_boxes(tc_buffer *buffer, tc_vec *unwritten_boxes) {
    if (!buffer->shapes.size) return true;
    const tc_view view = TC_ITEMS(buffer->shapes, shape)->view;
    tc_box whole;
    tc_cover_whole(&view, &whole);
    const shape *own = shape_with_all_writes(buffer, &view, &whole);
    if (!own) return false;
    const tc_unwritten_box model = {.row = -1, .is_certain = true};
    return own->may_lack_writes ||
           list_unwritten_boxes(buffer, own, &whole, model, unwritten_boxes);
}
