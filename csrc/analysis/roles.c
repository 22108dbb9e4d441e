/* Works out, in one pass over a part's operands, where each is and how it is judged. */
#include "api/analysis.h"
#include "base/support.h"

size_t tc_place_operands(const tc_listed_operands *operands, const tc_operand_places *places,
                         int64_t *first_rows) {
    const tc_listed_operands in = *operands;
    const tc_operand_places out = *places;
    int64_t axis = 0, operation = -1, position = 0;
    for (size_t i = 0; i < in.count; i++) {
        const bool begins = !i || in.node[i] != in.node[i - 1];
        if (begins) first_rows[++operation] = (int64_t)i;
        position = begins || in.write[i] != in.write[i - 1] ? 0 : position + 1;
        out.operation[i] = operation;
        out.position[i] = position;
        out.first_axis[i] = axis;
        bool is_empty = false, leaves = false;
        for (const int64_t end = axis + in.rank[i]; axis < end; axis++) {
            const int64_t offset = in.offset[axis], valid = in.valid[axis], raw = in.raw[axis];
            is_empty |= valid <= 0;
            leaves |= offset < 0 || offset > raw || valid > raw - offset;
        }
        out.is_empty[i] = is_empty;
        out.is_outside[i] = leaves && !is_empty;
    }
    return (size_t)(operation + 1);
}

/* A reshape reads and writes one tensor, and touches no other. */
static bool looks_like_hub(const tc_told *told, size_t first, size_t end) {
    bool reads = false, writes = false;
    const int64_t *base = NULL;
    for (size_t i = first; i < end; i++) {
        *(told->write[i] ? &writes : &reads) = true;
        if (!told->is_placed[i]) continue;
        if (base && *base != told->base[i]) return false;
        base = told->base + i;
    }
    return reads && writes;
}

/* An operation's reads of what it writes atomically are atomic too. For a base, `writes` has the
 * end of the last operation that may write it so, doubled, and 1 more if that is certain. */
static void note_atomic_writes(const tc_told *told, size_t first, size_t end, tc_map *writes) {
    for (size_t i = first; i < end; i++) {
        if (!told->write[i] || told->is_atomic[i] == TC_NO) continue;
        const uint64_t base = (uint64_t)told->base[i];
        const uint64_t mark = 2 * end + (told->is_atomic[i] == TC_YES);
        if (tc_map_get(writes, base) < mark) tc_map_put(writes, base, mark);
    }
}

static int is_atomic_read(const tc_map *writes, int64_t base, size_t end) {
    const uint64_t mark = tc_map_get(writes, (uint64_t)base);
    return mark < 2 * end ? TC_NO : mark % 2 ? TC_YES : TC_UNSURE;
}

TC_INLINE void assign_role(const tc_told *told, const tc_roles *out, size_t i, int8_t is_hub,
                           int is_atomic) {
    const unsigned reach = told->reach[i];
    const bool is_empty_write = told->is_empty[i] && told->write[i];
    const bool no_box = (is_empty_write && reach & TC_UNTOLD) || reach & TC_ANYWHERE;
    const bool no_numbers = !told->has_box[i] && !(reach & TC_SCATTERS);
    const bool is_in_doubt = is_hub == TC_UNSURE || no_numbers || no_box;
    const bool is_ignored = !told->is_placed[i] || is_hub == TC_YES;
    const int access = told->write[i] * TC_WRITES | is_ignored * TC_IGNORED;
    out->anywhere[i] = no_box || !told->has_box[i] || (is_empty_write && reach & TC_SCATTERS);
    out->is_hub[i] = is_hub;
    out->may_be_hub[i] = is_hub == TC_UNSURE;
    out->no_numbers[i] = no_numbers;
    out->no_box[i] = no_box;
    out->possible[i] = (uint8_t)(access | (is_atomic == TC_YES) * TC_ATOMIC);
    out->certain[i] =
        (uint8_t)(access | (is_atomic != TC_NO) * TC_ATOMIC | is_in_doubt * TC_IGNORED);
}

tc_status tc_assign_roles(const tc_told *given, const tc_roles *roles) {
    const tc_told told = *given;
    const tc_roles out = *roles;
    tc_map atomic_writes = {0};
    for (size_t first = 0, end = 0; first < told.count; first = end) {
        while (end < told.count && told.operation[end] == told.operation[first]) end++;
        int8_t is_hub = told.is_hub[told.operation[first]];
        if (is_hub == TC_UNSURE && !looks_like_hub(&told, first, end)) is_hub = TC_NO;
        note_atomic_writes(&told, first, end, &atomic_writes);
        for (size_t i = first; i < end; i++) {
            const int is_atomic = told.write[i] ? told.is_atomic[i]
                                                : is_atomic_read(&atomic_writes, told.base[i], end);
            assign_role(&told, &out, i, is_hub, is_atomic);
        }
    }
    tc_map_free(&atomic_writes);
    return atomic_writes.failed ? TC_NO_MEMORY : TC_OK;
}
