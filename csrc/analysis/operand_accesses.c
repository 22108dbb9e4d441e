/* Works out, in one pass over a part's operands, where each is and how it can conflict. */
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
static bool looks_like_hub(const tc_described_operands *in, size_t first, size_t end) {
    bool reads = false, writes = false;
    const int64_t *base = NULL;
    for (size_t i = first; i < end; i++) {
        *(in->write[i] ? &writes : &reads) = true;
        if (!in->is_placed[i]) continue;
        if (base && *base != in->base[i]) return false;
        base = in->base + i;
    }
    return reads && writes;
}

enum { ATOMIC_BITS = TC_MEANING_ATOMIC | TC_MEANING_MAY_BE_ATOMIC };

/* An operation's reads of what it writes atomically are atomic too. For a base, `writes` has the
 * end of the last operation that may write it so, doubled, and 1 more if that is certain. Returns
 * whether this operation has such a write. */
static bool note_atomic_writes(const tc_described_operands *in, size_t first, size_t end,
                               tc_map *writes) {
    bool any = false;
    for (size_t i = first; i < end; i++) {
        if (!in->write[i] || !(in->meaning[i] & ATOMIC_BITS)) continue;
        const uint64_t base = (uint64_t)in->base[i];
        const uint64_t mark = 2 * end + !!(in->meaning[i] & TC_MEANING_ATOMIC);
        if (tc_map_get(writes, base) < mark) tc_map_put(writes, base, mark);
        any = true;
    }
    return any;
}

static unsigned atomic_bits_of_read(const tc_map *writes, int64_t base, size_t end) {
    const uint64_t mark = tc_map_get(writes, (uint64_t)base);
    return mark < 2 * end ? 0 : mark % 2 ? TC_MEANING_ATOMIC : TC_MEANING_MAY_BE_ATOMIC;
}

TC_INLINE void assign_access(const tc_described_operands *in, const tc_operand_accesses *out,
                             size_t i, unsigned meaning) {
    enum { DOUBTS = TC_MEANING_MAY_BE_HUB | TC_MEANING_NO_NUMBERS | TC_MEANING_BY_COMPILER };
    /* Scatters and convolutions log their writes as empty. */
    if (meaning & TC_MEANING_UNPROVEN && in->write[i] && in->is_empty[i])
        meaning |= TC_MEANING_BY_COMPILER | TC_MEANING_ANYWHERE;
    const bool lists_whole_tensor = meaning & TC_MEANING_ANYWHERE;
    if (!in->has_box[i] && !lists_whole_tensor) meaning |= TC_MEANING_NO_NUMBERS;
    const bool is_ignored = !in->is_placed[i] || !(meaning & TC_MEANING_TOUCHES);
    const int access = in->write[i] * TC_WRITES | is_ignored * TC_IGNORED;
    out->meaning[i] = (uint16_t)meaning;
    out->anywhere[i] = lists_whole_tensor || !in->has_box[i];
    out->possible[i] = (uint8_t)(access | !!(meaning & TC_MEANING_ATOMIC) * TC_ATOMIC);
    out->certain[i] = (uint8_t)(access | !!(meaning & ATOMIC_BITS) * TC_ATOMIC |
                                !!(meaning & DOUBTS) * TC_IGNORED);
}

tc_status tc_assign_accesses(const tc_described_operands *operands,
                             const tc_operand_accesses *accesses) {
    const tc_described_operands in = *operands;
    const tc_operand_accesses out = *accesses;
    tc_map atomic_writes = {0};
    for (size_t first = 0, end = 0; first < in.count; first = end) {
        while (end < in.count && in.operation[end] == in.operation[first]) end++;
        const bool may_be_hub =
            in.meaning[first] & TC_MEANING_MAY_BE_HUB && looks_like_hub(&in, first, end);
        const bool has_atomic_write = note_atomic_writes(&in, first, end, &atomic_writes);
        for (size_t i = first; i < end; i++) {
            unsigned meaning = in.meaning[i];
            if (!may_be_hub) meaning &= ~(unsigned)TC_MEANING_MAY_BE_HUB;
            if (!in.write[i]) {
                meaning &= ~(unsigned)ATOMIC_BITS;
                if (has_atomic_write)
                    meaning |= atomic_bits_of_read(&atomic_writes, in.base[i], end);
            }
            assign_access(&in, &out, i, meaning);
        }
    }
    tc_map_free(&atomic_writes);
    return atomic_writes.failed ? TC_NO_MEMORY : TC_OK;
}
