/* The meta word and the rule by which a fill changes it. */
#pragma once
#include "api/table.h"
#include "base/support.h"

#define TC_UNSET UINT64_C(0xffffffff)
enum { TC_NW, TC_AW, TC_RD, TC_TYPES, TC_NONE = 15, TC_INVALID_COUNT = 255 };
enum { TC_OP_BITS = 16, TC_MAX_OP = 0xffff, TC_MAX_FUNC = 0x3ff, TC_ID_MASK = 0x3ffffff };
/* Release 0.2 has the wider fields, so these also bound ids of an unknown release. */
enum { TC_OLD_OP_BITS = 20, TC_OLD_MAX_OP = 0xfffff, TC_OLD_MAX_FUNC = 0x7ff };

typedef struct {
    uint32_t type, count;
} tc_group;

TC_INLINE tc_group tc_group_of(uint64_t meta, bool previous) {
    return (tc_group){meta >> (previous ? 4 : 0) & 15, meta >> (previous ? 16 : 8) & 255};
}

TC_INLINE uint32_t tc_tag_of(uint64_t meta) {
    return (uint32_t)(meta >> 32);
}

/* Whether the group has a list, both in the text and for a look-up. */
TC_INLINE bool tc_is_listed(tc_group group, bool previous) {
    return group.type < TC_TYPES && group.count != 0 &&
           !(previous && group.count == TC_INVALID_COUNT);
}

TC_INLINE bool tc_conflict(uint32_t a, uint32_t b) {
    return a != b || a == TC_NW;
}

TC_INLINE size_t tc_list_start(const tc_cell_layout *layout, uint32_t type) {
    size_t start = 1;
    for (uint32_t t = 0; t < TC_TYPES; t++) start += t < type ? layout->capacity[t] : 0;
    return start;
}

TC_INLINE size_t tc_cell_words(const tc_cell_layout *layout) {
    return tc_list_start(layout, TC_TYPES);
}

TC_INLINE tc_status tc_over_capacity(const tc_cell_layout *layout, size_t cell, tc_group group,
                                     tc_error *error) {
    return tc_fail(error, TC_OVER_CAPACITY,
                   (tc_error){.position = cell,
                              .actual = group.count,
                              .limit = layout->capacity[group.type],
                              .field = group.type});
}

/* Updates `*meta` for a fill and returns the new count, or 0 if that would pass `capacity`. */
TC_INLINE uint32_t tc_fill_meta(uint64_t *meta, uint32_t type, uint32_t tag, uint32_t capacity) {
    tc_group current = tc_group_of(*meta, false), previous = tc_group_of(*meta, true);
    bool same_tag = tc_tag_of(*meta) == tag;
    uint32_t count = 1;
    if (tc_conflict(type, current.type))
        previous = current;
    else if (same_tag)
        count = current.count + 1;
    if (count > TC_MIN(capacity, 255)) return 0;
    if (!same_tag) previous = (tc_group){TC_NONE, TC_INVALID_COUNT};
    *meta = (uint64_t)tag << 32 | (*meta & 0xff000000) | previous.count << 16 | count << 8 |
            previous.type << 4 | type;
    return count;
}
