#include "analysis/boxes.h"
#include "base/support.h"

enum { WIDEST_ELEMENT = 16 };
/* Far beyond any real address or tensor, and small enough that no position overflows. */
static const int64_t MAX_BYTES = INT64_C(1) << 60, MAX_ELEMENTS = INT64_C(1) << 56;
static const int64_t NOWHERE = INT64_MAX;

/* A size includes padding, so this is the widest element that fits. */
static int64_t element_width(int64_t size, int64_t elements) {
    int64_t width = WIDEST_ELEMENT;
    while (width > 1 && width * elements > 2 * size) width /= 2;
    return width;
}

/* Returns false if an extent is empty. Leaves `elements` at 0 if there are too many. */
static bool read_axes(const tc_operands *operands, size_t index, tc_view *view, tc_box *box) {
    int64_t elements = 1;
    view->rank = TC_MIN(operands->rank[index], TC_BOX_AXES);
    for (int axis = 0; axis < view->rank; axis++) {
        const int64_t at = operands->first_axis[index] + axis;
        const int64_t offset = operands->offset[at], valid = operands->valid[at];
        const int64_t raw = operands->raw[at];
        if (valid <= 0 || raw <= 0) return false;
        int64_t end;
        if (__builtin_add_overflow(offset, valid, &end)) end = raw;
        view->raw[axis] = raw;
        box->low[axis] = TC_MAX(offset, 0);
        box->end[axis] = TC_MIN(end, raw);
        if (box->low[axis] >= box->end[axis]) return false;
        if (__builtin_mul_overflow(elements, raw, &elements) || elements > MAX_ELEMENTS)
            elements = 0;
    }
    view->elements = view->rank ? elements : 0;
    return true;
}

static void cover_whole(const tc_view *view, tc_box *box) {
    for (int axis = 0; axis < TC_BOX_AXES; axis++) {
        box->low[axis] = 0;
        box->end[axis] = axis < view->rank ? view->raw[axis] : 1;
    }
}

bool tc_locate(const tc_operands *operands, size_t index, tc_view *view, tc_box *box) {
    const int64_t base = operands->base[index], size = operands->size[index];
    const bool has_size = size > 0 && size < MAX_BYTES;
    *view = (tc_view){0};
    cover_whole(view, box);
    if (!read_axes(operands, index, view, box)) return false;
    if (view->elements) {
        view->width = has_size ? element_width(size, view->elements) : 0;
    } else {
        *view = (tc_view){.rank = 1, .raw = {has_size ? 2 * size : 1}};
        view->width = has_size;
        view->elements = has_size ? 2 * size : 0;
        cover_whole(view, box);
    }
    const bool has_address = has_size && base >= 0 && base < MAX_BYTES;
    view->space = has_address ? TC_ADDRESS_SPACE : base;
    view->start = has_address ? 2 * base : 0;
    return true;
}

static int64_t width_of(const tc_view *view) {
    return TC_MAX(view->width, 1);
}

int64_t tc_view_end(const tc_view *view) {
    return view->start + width_of(view) * TC_MAX(view->elements, 1);
}

bool tc_comparable(const tc_view *a, const tc_view *b) {
    if (a->width && b->width) return true;
    return a->width == b->width && a->elements && a->elements == b->elements;
}

static void list_strides(const tc_view *view, int64_t *strides) {
    int64_t stride = width_of(view);
    for (int64_t axis = view->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= view->raw[axis];
    }
}

static int64_t position_of(const tc_view *view, const int64_t *strides, const int64_t *element) {
    int64_t position = view->start;
    for (int axis = 0; axis < view->rank; axis++) position += element[axis] * strides[axis];
    return position;
}

/* How far a box reaches past its first position, apart from whole multiples of `period`. */
static int64_t reach_within(const tc_view *view, const int64_t *strides, const tc_box *box,
                            int64_t period) {
    int64_t reach = width_of(view) - 1;
    for (int axis = 0; axis < view->rank; axis++)
        if (strides[axis] % period) reach += (box->end[axis] - 1 - box->low[axis]) * strides[axis];
    return reach;
}

/* Each inner axis of `to` repeats with a period. Where the box stays in a part of that period, as
 * a column does after a reshape, it stays in a part of the axis. */
bool tc_project(const tc_view *from, const tc_box *box, const tc_view *to, tc_box *around) {
    cover_whole(to, around);
    if (!tc_comparable(from, to)) return true;
    int64_t strides[TC_BOX_AXES] = {0}, periods[TC_BOX_AXES] = {0};
    list_strides(from, strides);
    list_strides(to, periods);
    const int64_t first = position_of(from, strides, box->low) - to->start;
    const int64_t last = first + reach_within(from, strides, box, NOWHERE);
    const int64_t length = tc_view_end(to) - to->start;
    if (last < 0 || first >= length) return false;
    around->low[0] = TC_MAX(first, 0) / periods[0];
    around->end[0] = TC_MIN(last, length - 1) / periods[0] + 1;
    for (int axis = 1; axis < to->rank; axis++) {
        const int64_t period = periods[axis - 1], low = (first % period + period) % period;
        const int64_t high = low + reach_within(from, strides, box, period);
        if (high >= period) continue;
        around->low[axis] = low / periods[axis];
        around->end[axis] = high / periods[axis] + 1;
    }
    return true;
}

/* The first position of a box that is not before `position`. */
static int64_t next_position(const tc_view *view, const int64_t *strides, const tc_box *box,
                             int64_t position) {
    int64_t element[TC_BOX_AXES], rest = TC_MAX(position - view->start, 0);
    int axis, can_advance = -1;
    for (axis = 0; axis < view->rank; axis++) {
        element[axis] = rest / strides[axis];
        rest %= strides[axis];
        if (element[axis] < box->low[axis]) break;
        if (element[axis] >= box->end[axis]) {
            if (can_advance < 0) return NOWHERE;
            element[can_advance]++;
            axis = can_advance + 1;
            break;
        }
        if (element[axis] + 1 < box->end[axis]) can_advance = axis;
    }
    if (axis == view->rank) return TC_MAX(position, view->start);
    for (; axis < view->rank; axis++) element[axis] = box->low[axis];
    return position_of(view, strides, element);
}

/* Each box in turn skips to its next row that is not before the other's. */
bool tc_share_memory(const tc_view *a, const tc_box *in_a, const tc_view *b, const tc_box *in_b) {
    int64_t strides_a[TC_BOX_AXES] = {0}, strides_b[TC_BOX_AXES] = {0};
    list_strides(a, strides_a);
    list_strides(b, strides_b);
    for (int64_t position = 0; position != NOWHERE;) {
        const int64_t found = next_position(a, strides_a, in_a, position);
        if (found == NOWHERE) return false;
        position = next_position(b, strides_b, in_b, found);
        if (position == found) return true;
    }
    return false;
}

static bool share_box(const tc_operands *operands, tc_pair pair, int64_t *bounds) {
    tc_view first, second;
    tc_box own, other, around;
    if (!tc_locate(operands, pair.first, &first, &own) ||
        !tc_locate(operands, pair.second, &second, &other) || first.space != second.space ||
        !tc_project(&second, &other, &first, &around) || !tc_boxes_meet(&own, &around))
        return false;
    for (int axis = 0; axis < TC_BOX_AXES; axis++) {
        *bounds++ = TC_MAX(own.low[axis], around.low[axis]);
        *bounds++ = TC_MIN(own.end[axis], around.end[axis]);
    }
    return tc_comparable(&first, &second) ? tc_share_memory(&first, &own, &second, &other)
                                          : operands->assume_overlap;
}

void tc_shared_boxes(const tc_operands *operands, const tc_pair *pairs, size_t n_pairs,
                     bool *shares, int64_t *bounds) {
    for (size_t i = 0; i < n_pairs; i++)
        shares[i] = share_box(operands, pairs[i], bounds + i * 2 * TC_BOX_AXES);
}
