#include "analysis/boxes.h"
#include "base/support.h"
#include <math.h>

enum { WIDEST_ELEMENT = 16, BITS_PER_POSITION = 4, PADDED_TO_BYTES = 512 };
/* Far beyond any real address or tensor, and small enough that no position overflows. */
static const int64_t MAX_BYTES = INT64_C(1) << 60, MAX_ELEMENTS = INT64_C(1) << 56;
static const int64_t NOWHERE = INT64_MAX;

/* 0 if it is unknown. A size includes padding, so it gives the widest element that fits. */
static int64_t element_width(const tc_operands *operands, size_t index, int64_t size,
                             int64_t elements) {
    const int64_t stated = TC_MIN(operands->bits[index] / BITS_PER_POSITION, WIDEST_ELEMENT);
    if (!size || (stated && stated * elements <= 2 * size)) return stated;
    int64_t width = WIDEST_ELEMENT;
    while (width > 1 && width * elements > 2 * size) width /= 2;
    return width;
}

/* Leaves `elements` at 0 if there are none, or too many. */
static void read_shape(const tc_operands *operands, size_t index, tc_view *view) {
    int64_t elements = 1;
    view->rank = TC_MIN(operands->rank[index], TC_BOX_AXES);
    for (int axis = 0; axis < view->rank; axis++) {
        const int64_t raw = view->raw[axis] = operands->raw[operands->first_axis[index] + axis];
        if (raw <= 0 || __builtin_mul_overflow(elements, raw, &elements) || elements > MAX_ELEMENTS)
            elements = 0;
    }
    view->elements = view->rank ? elements : 0;
}

void tc_cover_whole(const tc_view *view, tc_box *box) {
    for (int axis = 0; axis < TC_BOX_AXES; axis++) {
        box->low[axis] = 0;
        box->end[axis] = axis < view->rank ? view->raw[axis] : 1;
    }
}

void tc_view_of(const tc_operands *operands, size_t index, tc_view *view) {
    const int64_t base = operands->base[index], given = operands->size[index];
    const int64_t size = given > 0 && given < MAX_BYTES ? given : 0;
    *view = (tc_view){.has_shape = true};
    read_shape(operands, index, view);
    if (view->elements) {
        view->width = element_width(operands, index, size, view->elements);
        view->length = (view->width ? view->width : WIDEST_ELEMENT) * view->elements;
        if (size && !view->width) view->length = TC_MIN(view->length, 2 * size);
    } else {
        *view = (tc_view){.width = size > 0, .elements = 2 * size, .rank = 1};
        view->raw[0] = TC_MAX(view->elements, 1);
        view->length = 2 * (size ? size : MAX_BYTES);
    }
    const bool has_address = base >= 0 && base < MAX_BYTES;
    view->space = has_address ? TC_ADDRESS_SPACE : base;
    view->start = has_address ? 2 * base : 0;
}

void tc_element_bits(const tc_operands *operands, uint8_t *bits) {
    for (size_t i = 0; i < operands->count; i++) {
        tc_view view;
        tc_view_of(operands, i, &view);
        const int64_t size = operands->size[i], needed = (view.length + 1) / 2;
        const bool fits = view.has_shape && size >= needed && size - needed < PADDED_TO_BYTES;
        const bool could_be_narrower = view.width > 1 && size % PADDED_TO_BYTES == 0 &&
                                       view.length / 2 > 2 * (size - PADDED_TO_BYTES);
        bits[i] = fits && !could_be_narrower ? (uint8_t)(view.width * BITS_PER_POSITION) : 0;
    }
}

bool tc_box_in(const tc_operands *operands, size_t index, const tc_view *view, tc_box *box) {
    const int rank = TC_MIN(operands->rank[index], TC_BOX_AXES);
    const bool anywhere = operands->anywhere[index];
    int axis = 0;
    for (int64_t at = operands->first_axis[index], end; axis < rank; axis++, at++) {
        const int64_t raw = operands->raw[at], offset = anywhere ? 0 : operands->offset[at];
        const int64_t valid = anywhere ? raw : operands->valid[at];
        if (__builtin_add_overflow(offset, valid, &end)) end = raw;
        box->low[axis] = TC_MAX(offset, 0);
        box->end[axis] = TC_MIN(end, raw);
        if (valid <= 0 || box->low[axis] >= box->end[axis]) return false;
    }
    for (; axis < TC_BOX_AXES; axis++) {
        box->low[axis] = 0;
        box->end[axis] = 1;
    }
    if (!view->has_shape) tc_cover_whole(view, box);
    return true;
}

static bool locate(const tc_operands *operands, size_t index, tc_view *view, tc_box *box) {
    tc_view_of(operands, index, view);
    return tc_box_in(operands, index, view, box);
}

static int64_t width_of(const tc_view *view) {
    return TC_MAX(view->width, 1);
}

int64_t tc_view_end(const tc_view *view) {
    return view->start + view->length;
}

bool tc_comparable(const tc_view *a, const tc_view *b) {
    if (a->width && b->width) return true;
    return a->width == b->width && a->start == b->start && a->elements &&
           a->elements == b->elements;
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
    tc_cover_whole(to, around);
    if (!tc_comparable(from, to)) return true;
    int64_t strides[TC_BOX_AXES] = {0}, periods[TC_BOX_AXES] = {0};
    list_strides(from, strides);
    list_strides(to, periods);
    const int64_t first = position_of(from, strides, box->low) - to->start;
    const int64_t last = first + reach_within(from, strides, box, NOWHERE);
    const int64_t length = width_of(to) * to->elements;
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

typedef struct {
    int64_t low, end;
} span;

/* From where a box begins with the narrowest elements, to where it ends with the widest. */
static span widest_span(const tc_view *view, const tc_box *box) {
    if (!view->elements) return (span){view->start, tc_view_end(view)};
    int64_t first = 0, last = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        first = first * view->raw[axis] + box->low[axis];
        last = last * view->raw[axis] + box->end[axis] - 1;
    }
    const int64_t widest = view->width ? view->width : WIDEST_ELEMENT;
    return (span){view->start + first * width_of(view),
                  view->start + TC_MIN((last + 1) * widest, view->length)};
}

/* Each box in turn skips to its next row that is not before the other's. */
bool tc_share_memory(const tc_view *a, const tc_box *in_a, const tc_view *b, const tc_box *in_b) {
    if (!tc_comparable(a, b)) {
        const span one = widest_span(a, in_a), other = widest_span(b, in_b);
        return one.low < other.end && other.low < one.end;
    }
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
    if (!locate(operands, pair.first, &first, &own) ||
        !locate(operands, pair.second, &second, &other) || first.space != second.space ||
        !tc_project(&second, &other, &first, &around) || !tc_boxes_meet(&own, &around))
        return false;
    for (int axis = 0; axis < TC_BOX_AXES; axis++) {
        *bounds++ = TC_MAX(own.low[axis], around.low[axis]);
        *bounds++ = TC_MIN(own.end[axis], around.end[axis]);
    }
    return (operands->assume_overlap || tc_comparable(&first, &second)) &&
           tc_share_memory(&first, &own, &second, &other);
}

void tc_shared_boxes(const tc_operands *operands, const tc_pair *pairs, size_t n_pairs,
                     bool *shares, int64_t *bounds) {
    for (size_t i = 0; i < n_pairs; i++)
        shares[i] = share_box(operands, pairs[i], bounds + i * 2 * TC_BOX_AXES);
}

static uint64_t mixed(uint64_t hash, int64_t word) {
    return ((hash ^ hash >> 32) + (uint64_t)word) * TC_GOLDEN_RATIO_64;
}

void tc_sum_boxes(const tc_operands *operands, const tc_operand_owners *owners, double *sums) {
    enum { KEPT_BITS = 24 }; /* so that half a billion add up without rounding */
    for (size_t i = 0; i < operands->count; i++) {
        const int64_t task = owners->task[i], first = operands->first_axis[i];
        uint64_t hash = mixed(mixed(1, owners->task_numbers[task]), owners->func[i]);
        for (int64_t axis = first; axis < first + operands->rank[i]; axis++)
            hash = mixed(mixed(hash, operands->offset[axis]), operands->valid[axis]);
        const int64_t at =
            owners->launches[task] * TC_BOX_SUMS + (owners->op[i] & (TC_BOX_SUMS - 1));
        sums[at] += owners->has_box[i] ? (double)(int64_t)(hash >> (64 - KEPT_BITS)) : NAN;
    }
}
