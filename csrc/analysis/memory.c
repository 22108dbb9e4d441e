/* Follows the buffers of one launch through its function instances. */
#include "analysis/buffer.h"
#include "base/support.h"
#include <stdlib.h>

/* Workspace is dead once its instance has ended. So much of it is kept, to save allocations. */
enum { MOST_DEAD_BUFFERS = 1 << 13 };

typedef struct {
    tc_map numbers; /* by base, from 1 */
    tc_vec items;
} buffer_set;

typedef struct {
    uint64_t buffer; /* its number */
    int64_t generation;
} slot_state;

struct tc_memory {
    buffer_set shared, workspace;
    tc_map arguments, slot_numbers;
    tc_vec slots;
    tc_vec numbers; /* of the buffers of one instance's operands */
    uint64_t instance;
    bool is_lenient, trusts_incasts, has_lost_writes, has_failed;
};

/* The operands from `first` to `end`. */
typedef struct {
    const tc_operands *operands;
    const tc_uses *uses;
    size_t first, end;
    tc_vec *gaps;
} instance;

static void empty_set(buffer_set *set) {
    for (size_t i = 0; i < TC_COUNT(set->items, tc_buffer); i++)
        tc_buffer_free(&TC_ITEMS(set->items, tc_buffer)[i]);
    tc_vec_free(&set->items);
    tc_map_free(&set->numbers);
}

tc_memory *tc_memory_new(const int64_t *arguments, size_t n_arguments, bool is_lenient,
                         bool trusts_incasts) {
    tc_memory *memory = calloc(1, sizeof *memory);
    if (!memory) return NULL;
    memory->is_lenient = is_lenient;
    memory->trusts_incasts = trusts_incasts;
    for (size_t i = 0; i < n_arguments; i++)
        tc_map_put(&memory->arguments, (uint64_t)arguments[i], 1);
    memory->has_failed = memory->arguments.failed;
    return memory;
}

void tc_memory_forget(tc_memory *memory) {
    empty_set(&memory->shared);
    empty_set(&memory->workspace);
    tc_map_free(&memory->slot_numbers);
    tc_vec_free(&memory->slots);
    memory->has_lost_writes = true;
}

void tc_memory_free(tc_memory *memory) {
    tc_memory_forget(memory);
    tc_map_free(&memory->arguments);
    tc_vec_free(&memory->numbers);
    free(memory);
}

static bool is_workspace(const instance *own, size_t row) {
    return own->uses->location[row] == TC_LOCATION_WORKSPACE;
}

static int32_t origin_of(const instance *own, size_t row) {
    if (is_workspace(own, row)) return TC_NEW_IN_INSTANCE;
    return own->uses->origin ? own->uses->origin[row] : TC_FROM_ANYWHERE;
}

static tc_buffer *buffer_of(tc_memory *memory, const instance *own, size_t row) {
    const buffer_set *set = is_workspace(own, row) ? &memory->workspace : &memory->shared;
    const uint64_t number = TC_ITEMS(memory->numbers, uint64_t)[row - own->first];
    return &TC_ITEMS(set->items, tc_buffer)[number - 1];
}

/* Returns 0 if memory ran out. */
static uint64_t find_or_add_buffer(tc_memory *memory, const instance *own, size_t row) {
    buffer_set *set = is_workspace(own, row) ? &memory->workspace : &memory->shared;
    const int64_t base = own->operands->base[row];
    uint64_t number = tc_map_get(&set->numbers, (uint64_t)base);
    if (number) return number;
    tc_buffer buffer = {.base = base};
    buffer.is_argument = origin_of(own, row) == TC_FROM_CALLER ||
                         tc_map_get(&memory->arguments, (uint64_t)own->uses->address[row]);
    buffer.is_whole = memory->has_lost_writes || (memory->trusts_incasts && !buffer.is_argument &&
                                                  own->uses->location[row] == TC_LOCATION_INCAST);
    tc_vec_append(&set->items, &buffer, sizeof buffer);
    if (set->items.failed) return 0;
    number = TC_COUNT(set->items, tc_buffer);
    tc_map_put(&set->numbers, (uint64_t)base, number);
    return set->numbers.failed ? 0 : number;
}

/* Says whether the slot has got new memory. A buffer that another slot holds cannot have been free,
 * and an outcast of unknown origin may have brought one into this slot already. */
static bool assign_to_slot(tc_memory *memory, int32_t slot, slot_state now) {
    tc_buffer *buffers = TC_ITEMS(memory->shared.items, tc_buffer);
    const uint64_t number = tc_map_get(&memory->slot_numbers, (uint64_t)slot);
    tc_buffer *buffer = &buffers[now.buffer - 1];
    bool is_new = !buffer->is_in_slot && !buffer->may_be_in_slot;
    if (number) {
        slot_state *before = &TC_ITEMS(memory->slots, slot_state)[number - 1];
        const int64_t change = before->generation ^ now.generation;
        if (before->buffer == now.buffer) is_new = change && !(change >> TC_GENERATION_BITS);
        buffers[before->buffer - 1].is_in_slot = false;
        *before = now;
    } else {
        is_new &= !memory->has_lost_writes;
        tc_vec_append(&memory->slots, &now, sizeof now);
        if (!memory->slots.failed)
            tc_map_put(&memory->slot_numbers, (uint64_t)slot, TC_COUNT(memory->slots, slot_state));
        memory->has_failed |= memory->slots.failed || memory->slot_numbers.failed;
    }
    buffer->is_in_slot = true;
    return is_new;
}

/* An outcast in a buffer that the instance also has as an incast is a view of that, and not new. */
static void allocate(tc_memory *memory, const instance *own) {
    const tc_uses *uses = own->uses;
    memory->numbers.size = 0;
    memory->has_failed |= !tc_vec_reserve(&memory->numbers, (own->end - own->first) * 8);
    uint64_t *numbers = TC_ITEMS(memory->numbers, uint64_t);
    for (size_t row = own->first; row < own->end && !memory->has_failed; row++) {
        memory->has_failed = !(numbers[row - own->first] = find_or_add_buffer(memory, own, row));
        if (!memory->has_failed && uses->location[row] == TC_LOCATION_INCAST)
            buffer_of(memory, own, row)->last_instance = memory->instance;
    }
    for (size_t row = own->first; row < own->end && !memory->has_failed; row++) {
        const int32_t origin = origin_of(own, row);
        tc_buffer *buffer = buffer_of(memory, own, row);
        if (origin != TC_NEW_IN_INSTANCE && origin < 0) {
            const bool is_view = buffer->last_instance == memory->instance;
            buffer->may_be_in_slot |=
                uses->location[row] == TC_LOCATION_OUTCAST && !is_view && !buffer->is_in_slot;
            continue;
        }
        const slot_state now = {numbers[row - own->first],
                                uses->generation ? uses->generation[row] : 0};
        const bool is_new =
            !buffer->is_argument && (origin < 0 || assign_to_slot(memory, origin, now));
        buffer->may_be_in_slot = false;
        if (!is_new) continue;
        if (buffer->last_instance != memory->instance) tc_buffer_clear(buffer);
        buffer->last_instance = memory->instance;
    }
}

static tc_extent extent_of(const tc_operands *operands, size_t row) {
    const int64_t *raw = operands->raw + operands->first_axis[row];
    int64_t elements = operands->rank[row] ? 1 : -1;
    for (int axis = 0; axis < operands->rank[row]; axis++)
        if (__builtin_mul_overflow(elements, raw[axis], &elements)) return (tc_extent){-1, 0, 0};
    return (tc_extent){elements, operands->size[row], operands->bits[row]};
}

static bool is_filled(const tc_buffer *buffer, const tc_operands *operands, size_t row) {
    if (!buffer->filled.elements) return false;
    const tc_extent own = extent_of(operands, row);
    return !memcmp(&own, &buffer->filled, sizeof own);
}

static void write_operand(tc_memory *memory, const instance *own, size_t row, bool writes_all) {
    tc_buffer *buffer = buffer_of(memory, own, row);
    buffer->is_whole |= writes_all;
    if (buffer->is_whole || buffer->is_read || is_filled(buffer, own->operands, row)) return;
    tc_view view;
    tc_box box;
    tc_view_of(own->operands, row, &view);
    if (!tc_box_in(own->operands, row, &view, &box)) {
        buffer->has_empty_write = true;
    } else if (!view.has_shape) {
        buffer->is_whole = memory->is_lenient;
    } else {
        const int32_t label = own->uses->label ? own->uses->label[row] : -1;
        const tc_extent extent = extent_of(own->operands, row);
        memory->has_failed |= !tc_buffer_write(buffer, &view, &box, extent, label);
    }
}

static void read_operand(tc_memory *memory, const instance *own, size_t row, tc_effect effect) {
    tc_buffer *buffer = buffer_of(memory, own, row);
    if (buffer->is_whole || buffer->is_read || is_filled(buffer, own->operands, row)) return;
    tc_view view;
    tc_box box;
    tc_view_of(own->operands, row, &view);
    if (!tc_box_in(own->operands, row, &view, &box)) return;
    if (buffer->is_argument) {
        tc_buffer_clear(buffer);
        buffer->is_read = true;
        return;
    }
    const bool needs_some = effect == TC_EFFECT_READ_SOME || effect == TC_EFFECT_ADD_TO_ALL;
    if (effect == TC_EFFECT_UNCHECKED_READ || (needs_some && buffer->n_writes)) return;
    if (!view.has_shape && memory->is_lenient) return;
    const size_t n_earlier = TC_COUNT(*own->gaps, tc_gap);
    memory->has_failed |=
        !tc_buffer_find_gaps(buffer, &view, &box, memory->is_lenient, (int64_t)row, own->gaps);
    for (size_t i = n_earlier; effect >= TC_EFFECT_ADD && i < TC_COUNT(*own->gaps, tc_gap); i++)
        TC_ITEMS(*own->gaps, tc_gap)[i].cause = TC_GAP_ADD;
}

/* The order inside an instance is the compiler's affair, so its writes count for all its reads. */
static void follow_instance(tc_memory *memory, const instance *own) {
    const uint8_t *effects = own->uses->effect;
    memory->instance++;
    if (TC_COUNT(memory->workspace.items, tc_buffer) > MOST_DEAD_BUFFERS)
        empty_set(&memory->workspace);
    allocate(memory, own);
    for (size_t row = own->first; row < own->end && !memory->has_failed; row++)
        if (effects[row] == TC_EFFECT_WRITE || effects[row] == TC_EFFECT_WRITE_ALL)
            write_operand(memory, own, row, effects[row] == TC_EFFECT_WRITE_ALL);
    for (size_t row = own->first; row < own->end && !memory->has_failed; row++) {
        if (effects[row] < TC_EFFECT_ADD) continue;
        read_operand(memory, own, row, effects[row]);
        write_operand(memory, own, row, effects[row] == TC_EFFECT_ADD_TO_ALL);
    }
    for (size_t row = own->first; row < own->end && !memory->has_failed; row++)
        if (effects[row] >= TC_EFFECT_READ && effects[row] < TC_EFFECT_WRITE)
            read_operand(memory, own, row, effects[row]);
}

tc_status tc_memory_follow(tc_memory *memory, const tc_operands *operands, const tc_uses *uses,
                           size_t first, size_t end, tc_vec *gaps) {
    instance own = {operands, uses, first, first, gaps};
    for (; own.first < end && !memory->has_failed; own.first = own.end) {
        while (own.end < end && uses->instance[own.end] == uses->instance[own.first]) own.end++;
        follow_instance(memory, &own);
    }
    return memory->has_failed ? TC_NO_MEMORY : TC_OK;
}

tc_status tc_memory_list_arguments(tc_memory *memory, tc_vec *gaps) {
    for (size_t i = 0; i < TC_COUNT(memory->shared.items, tc_buffer); i++) {
        tc_buffer *buffer = &TC_ITEMS(memory->shared.items, tc_buffer)[i];
        if (!buffer->is_argument || buffer->is_whole || buffer->is_read) continue;
        if (!tc_buffer_find_all_gaps(buffer, memory->is_lenient, gaps)) return TC_NO_MEMORY;
    }
    return TC_OK;
}
