/* Follows the buffers of one launch through its function instances.
 *
 * It assumes the worst, so that it misses no unwritten read. To tell which unwritten boxes are
 * certain, it counts eras: a new one begins wherever writes may be lost. All writes to a buffer are
 * known only if it was surely allocated in the present era. */
#include "analysis/buffer.h"
#include "base/support.h"
#include <stdlib.h>

/* Workspace is dead once its instance has ended. So much of it is kept, to save allocations. */
enum { MOST_DEAD_BUFFERS = 1 << 13 };
enum { NO_ERA, FIRST_ERA };

typedef struct {
    tc_map numbers; /* by base, from 1 */
    tc_vec items;
} buffer_set;

typedef struct {
    uint64_t buffer; /* its number */
    int64_t generation;
    uint64_t era;
} slot_state;

typedef enum { IS_OLD, MAY_BE_NEW, IS_NEW } age;

struct tc_memory {
    buffer_set shared, workspace;
    tc_map slot_numbers;
    tc_vec slots;
    /* For the present instance: each operand's buffer and stage, and the rows of each operation
     * that updates a buffer. */
    tc_vec numbers, stages, updates;
    uint64_t instance, operation, era;
    bool doubts_incasts, has_failed;
};

typedef struct {
    size_t first, end;
} row_range;

/* The operands from `first` to `end`. */
typedef struct {
    const tc_operands *operands;
    const tc_uses *uses;
    size_t first, end;
    tc_vec *unwritten_boxes;
} instance;

static void empty_set(buffer_set *set) {
    for (size_t i = 0; i < TC_COUNT(set->items, tc_buffer); i++)
        tc_buffer_free(&TC_ITEMS(set->items, tc_buffer)[i]);
    tc_vec_free(&set->items);
    tc_map_free(&set->numbers);
}

tc_memory *tc_memory_new(bool doubts_incasts) {
    tc_memory *memory = calloc(1, sizeof *memory);
    if (memory) *memory = (tc_memory){.era = FIRST_ERA, .doubts_incasts = doubts_incasts};
    return memory;
}

void tc_memory_doubt(tc_memory *memory) {
    memory->era++;
}

void tc_memory_forget(tc_memory *memory) {
    empty_set(&memory->shared);
    empty_set(&memory->workspace);
    tc_map_free(&memory->slot_numbers);
    tc_vec_free(&memory->slots);
    tc_memory_doubt(memory);
}

void tc_memory_free(tc_memory *memory) {
    tc_memory_forget(memory);
    tc_vec_free(&memory->numbers);
    tc_vec_free(&memory->stages);
    tc_vec_free(&memory->updates);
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
    tc_buffer buffer = {.era = FIRST_ERA};
    buffer.is_argument = origin_of(own, row) == TC_FROM_CALLER || own->uses->is_argument[row];
    if (memory->doubts_incasts && !buffer.is_argument &&
        own->uses->location[row] == TC_LOCATION_INCAST)
        buffer.era = NO_ERA;
    tc_vec_append(&set->items, &buffer, sizeof buffer);
    if (set->items.failed) return 0;
    number = TC_COUNT(set->items, tc_buffer);
    tc_map_put(&set->numbers, (uint64_t)base, number);
    return set->numbers.failed ? 0 : number;
}

/* Says whether the slot has got new memory. A buffer that another slot holds cannot have been free,
 * and an outcast of unknown origin may have brought one into this slot already. */
static age assign_to_slot(tc_memory *memory, int32_t slot, slot_state now) {
    tc_buffer *buffers = TC_ITEMS(memory->shared.items, tc_buffer);
    const uint64_t number = tc_map_get(&memory->slot_numbers, (uint64_t)slot);
    tc_buffer *buffer = &buffers[now.buffer - 1];
    bool is_new = !buffer->is_in_slot && !buffer->may_be_in_slot, is_sure = now.era == FIRST_ERA;
    if (number) {
        slot_state *before = &TC_ITEMS(memory->slots, slot_state)[number - 1];
        is_sure = before->era == now.era;
        if (before->buffer == now.buffer) {
            const int64_t change = llabs(before->generation) ^ llabs(now.generation);
            is_new = change && !(change >> TC_GENERATION_BITS);
            is_sure &= before->generation >= 0 && now.generation >= 0;
        }
        buffers[before->buffer - 1].is_in_slot = false;
        *before = now;
    } else {
        tc_vec_append(&memory->slots, &now, sizeof now);
        if (!memory->slots.failed)
            tc_map_put(&memory->slot_numbers, (uint64_t)slot, TC_COUNT(memory->slots, slot_state));
        memory->has_failed |= memory->slots.failed || memory->slot_numbers.failed;
    }
    buffer->is_in_slot = true;
    return !is_new ? IS_OLD : is_sure ? IS_NEW : MAY_BE_NEW;
}

static void renew(const tc_memory *memory, tc_buffer *buffer, age found) {
    if (found == IS_NEW)
        buffer->era = memory->era;
    else if (buffer->n_writes || buffer->is_whole)
        buffer->era = NO_ERA;
    tc_buffer_clear(buffer);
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
                                uses->generation ? uses->generation[row] : 0, memory->era};
        const age found = buffer->is_argument ? IS_OLD
                          : origin < 0        ? IS_NEW
                                              : assign_to_slot(memory, origin, now);
        buffer->may_be_in_slot = false;
        if (found == IS_OLD) continue;
        if (buffer->last_instance != memory->instance) renew(memory, buffer, found);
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

static bool has(const instance *own, size_t row, unsigned meaning) {
    return own->uses->meaning[row] & meaning;
}

enum { UNSURE = TC_MEANING_UNPROVEN | TC_MEANING_NO_NUMBERS };

/* A write that is only within a bound counts for all of it. */
static void write_operand(tc_memory *memory, const instance *own, size_t row) {
    tc_buffer *buffer = buffer_of(memory, own, row);
    if (has(own, row, UNSURE)) buffer->era = NO_ERA;
    buffer->is_whole |= has(own, row, TC_MEANING_ANYWHERE);
    if (buffer->is_whole || buffer->is_read || has(own, row, TC_MEANING_NO_NUMBERS) ||
        is_filled(buffer, own->operands, row))
        return;
    tc_view view;
    tc_box box;
    tc_view_of(own->operands, row, &view);
    if (!tc_box_in(own->operands, row, &view, &box)) {
        buffer->has_empty_write = true;
    } else if (!view.has_shape) {
        buffer->era = NO_ERA;
    } else {
        const tc_writer writer = {own->uses->source[row], own->uses->first_id + (int64_t)row};
        const tc_extent extent = extent_of(own->operands, row);
        memory->has_failed |= !tc_buffer_write(buffer, &view, &box, extent, writer);
    }
}

/* A read that is only within a bound needs some element of it. A write is an atomic add here. */
static void read_operand(tc_memory *memory, const instance *own, size_t row) {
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
    if (has(own, row, TC_MEANING_MAY_BE_UNWRITTEN)) return;
    if (has(own, row, TC_MEANING_ANYWHERE) && buffer->n_writes) return;
    const bool needs_some = has(own, row, TC_MEANING_BY_DATA | TC_MEANING_BY_COMPILER);
    const bool is_certain = buffer->era == memory->era && view.has_shape && !has(own, row, UNSURE);
    const tc_unwritten_box model = {.row = (int64_t)row, .is_certain = is_certain};
    const size_t n_earlier = TC_COUNT(*own->unwritten_boxes, tc_unwritten_box);
    memory->has_failed |= !tc_buffer_find_unwritten_boxes(buffer, &view, &box, needs_some, model,
                                                          own->unwritten_boxes);
    for (size_t i = n_earlier;
         own->uses->write[row] && i < TC_COUNT(*own->unwritten_boxes, tc_unwritten_box); i++)
        TC_ITEMS(*own->unwritten_boxes, tc_unwritten_box)[i].cause = TC_UNWRITTEN_ADD;
}

/* When an operand of an instance is followed. */
typedef enum { NEVER, WRITES, UPDATE_READS, UPDATE_WRITES, ADDS, READS } stage;

/* Gives each operand of the operation at `first` its stage, and returns the operation's end. It
 * updates a buffer if it both reads and writes it. */
static size_t assign_stages(tc_memory *memory, const instance *own, size_t first, uint8_t *stages) {
    const tc_uses *uses = own->uses;
    const uint64_t reader = memory->operation += 2, updater = reader + 1;
    bool updates = false;
    size_t end = first;
    for (; end < own->end && uses->operation[end] == uses->operation[first]; end++) {
        tc_buffer *buffer = buffer_of(memory, own, end);
        stage found = READS;
        buffer->is_whole |= has(own, end, TC_MEANING_SHARED);
        if (!has(own, end, TC_MEANING_TOUCHES)) {
            found = NEVER;
        } else if (!uses->write[end]) {
            if (!has(own, end, TC_MEANING_MAY_BE_UNWRITTEN | TC_MEANING_FOLLOWS_WRITE))
                buffer->last_reader = reader;
        } else if (has(own, end, TC_MEANING_ATOMIC)) {
            found = ADDS;
        } else if (buffer->last_reader >= reader && !buffer->is_argument) {
            found = UPDATE_WRITES;
            buffer->last_reader = updater;
            updates = true;
        } else {
            found = WRITES;
        }
        stages[end - own->first] = (uint8_t)found;
    }
    if (!updates) return end;
    for (size_t row = first; row < end; row++)
        if (stages[row - own->first] == READS && !has(own, row, TC_MEANING_FOLLOWS_WRITE) &&
            buffer_of(memory, own, row)->last_reader == updater)
            stages[row - own->first] = UPDATE_READS;
    tc_vec_append(&memory->updates, &(row_range){first, end}, sizeof(row_range));
    memory->has_failed |= memory->updates.failed;
    return end;
}

static void follow_stage(tc_memory *memory, const instance *own, row_range rows, stage wanted) {
    const uint8_t *stages = TC_ITEMS(memory->stages, uint8_t);
    for (size_t row = rows.first; row < rows.end && !memory->has_failed; row++) {
        if (stages[row - own->first] != wanted) continue;
        if (wanted != WRITES && wanted != UPDATE_WRITES) read_operand(memory, own, row);
        if (wanted != READS && wanted != UPDATE_READS) write_operand(memory, own, row);
    }
}

/* An operation reads before it writes, but may read what another update writes. So those whose
 * reads are written go first, for as long as there are any. The others then keep their unwritten
 * boxes. */
static void follow_updates(tc_memory *memory, const instance *own) {
    row_range *updates = TC_ITEMS(memory->updates, row_range);
    size_t count = TC_COUNT(memory->updates, row_range);
    for (bool keeps_unwritten_boxes = false; count && !memory->has_failed;) {
        size_t n_waiting = 0;
        for (size_t i = 0; i < count; i++) {
            const size_t earlier_unwritten_boxes = own->unwritten_boxes->size;
            follow_stage(memory, own, updates[i], UPDATE_READS);
            if (keeps_unwritten_boxes || own->unwritten_boxes->size == earlier_unwritten_boxes) {
                follow_stage(memory, own, updates[i], UPDATE_WRITES);
            } else {
                own->unwritten_boxes->size = earlier_unwritten_boxes;
                updates[n_waiting++] = updates[i];
            }
        }
        keeps_unwritten_boxes = n_waiting == count;
        count = n_waiting;
    }
}

/* The order inside an instance is the compiler's affair, so each operation's writes count for the
 * reads of all the others. */
static void follow_instance(tc_memory *memory, const instance *own) {
    const row_range all = {own->first, own->end};
    memory->instance++;
    if (TC_COUNT(memory->workspace.items, tc_buffer) > MOST_DEAD_BUFFERS)
        empty_set(&memory->workspace);
    allocate(memory, own);
    memory->updates.size = 0;
    memory->has_failed |= !tc_vec_reserve(&memory->stages, all.end - all.first);
    for (size_t row = all.first; row < all.end && !memory->has_failed;)
        row = assign_stages(memory, own, row, TC_ITEMS(memory->stages, uint8_t));
    follow_stage(memory, own, all, WRITES);
    follow_updates(memory, own);
    follow_stage(memory, own, all, ADDS);
    follow_stage(memory, own, all, READS);
}

tc_status tc_memory_follow(tc_memory *memory, const tc_operands *operands, const tc_uses *uses,
                           size_t first, size_t end, tc_vec *unwritten_boxes) {
    instance own = {operands, uses, first, first, unwritten_boxes};
    for (; own.first < end && !memory->has_failed; own.first = own.end) {
        while (own.end < end && uses->instance[own.end] == uses->instance[own.first]) own.end++;
        follow_instance(memory, &own);
    }
    return memory->has_failed ? TC_NO_MEMORY : TC_OK;
}

tc_status tc_memory_list_arguments(tc_memory *memory, tc_vec *unwritten_boxes) {
    for (size_t i = 0; i < TC_COUNT(memory->shared.items, tc_buffer); i++) {
        tc_buffer *buffer = &TC_ITEMS(memory->shared.items, tc_buffer)[i];
        if (!buffer->is_argument || buffer->is_whole || buffer->is_read) continue;
        if (buffer->era == memory->era &&
            !tc_buffer_find_all_unwritten_boxes(buffer, unwritten_boxes))
            return TC_NO_MEMORY;
    }
    return TC_OK;
}
