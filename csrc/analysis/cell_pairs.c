/* Finds conflicting accesses to a cell that a task's graph does not order. Each access is paired
 * only with those that nothing later has replaced. */
#include "analysis/reach.h"
#include "codec/cell.h"

typedef struct {
    tc_reach reach;
    const tc_access *accesses;
    tc_vec waiting[TC_TYPES]; /* the accesses that a later one of each type is checked against */
    uint8_t last_types;       /* a bit for each type that the previous function had */
} search;

static uint8_t conflicts_of(uint32_t type) {
    return type == TC_NW ? 7 : (uint8_t)(7 & ~(1u << type));
}

/* Pairs access `second` with each access that waits for its type. */
static void check_access(search *s, uint32_t second) {
    const tc_access *access = &s->accesses[second];
    const tc_vec *waiting = &s->waiting[access->type];
    for (size_t i = 0; i < TC_COUNT(*waiting, uint32_t); i++) {
        uint32_t first = TC_ITEMS(*waiting, uint32_t)[i];
        tc_reach_require(&s->reach, s->accesses[first].node, access->node,
                         (tc_pair){first, second});
    }
}

/* An access now follows every older one that it conflicts with. So whatever conflicts with it
 * needs a check against it alone, and none against those. */
static void retire_covered(search *s, uint8_t types) {
    uint8_t covered[TC_TYPES] = {0};
    for (uint32_t older = 0; older < TC_TYPES; older++)
        for (uint32_t type = 0; type < TC_TYPES; type++)
            if (types >> type & 1 && tc_conflict(older, type)) covered[older] |= conflicts_of(type);
    for (uint32_t type = 0; type < TC_TYPES; type++) {
        uint32_t *items = TC_ITEMS(s->waiting[type], uint32_t);
        size_t kept = 0;
        for (size_t i = 0; i < TC_COUNT(s->waiting[type], uint32_t); i++)
            if (!(covered[s->accesses[items[i]].type] >> type & 1)) items[kept++] = items[i];
        s->waiting[type].size = kept * sizeof *items;
    }
}

static void check_function(search *s, uint32_t first, uint32_t end) {
    uint8_t types = 0;
    for (uint32_t i = first; i < end; i++) {
        check_access(s, i);
        types |= 1u << s->accesses[i].type;
    }
    /* One more reader, or atomic writer, covers nothing that the one before did not. */
    bool joins_group = types == s->last_types && (types == 1 << TC_RD || types == 1 << TC_AW);
    if (!joins_group) retire_covered(s, types);
    s->last_types = types;
    for (uint32_t i = first; i < end; i++)
        for (uint32_t type = 0; type < TC_TYPES; type++)
            if (tc_conflict(s->accesses[i].type, type)) TC_PUSH(&s->waiting[type], uint32_t, i);
}

tc_status tc_find_unordered(const tc_graph *graph, const tc_access *accesses, size_t n_accesses,
                            tc_vec *pairs, tc_vec *cycles) {
    search s = {.accesses = accesses};
    tc_status status = tc_reach_begin(&s.reach, graph, pairs, cycles);
    for (uint32_t first = 0, end; status == TC_OK && first < n_accesses; first = end) {
        const tc_access *head = &accesses[first];
        if (first && head[-1].group != head->group)
            for (int type = 0; type < TC_TYPES; type++) s.waiting[type].size = 0;
        for (end = first; end < n_accesses && accesses[end].group == head->group &&
                          accesses[end].func == head->func;
             end++) {
        }
        check_function(&s, first, end);
    }
    for (int type = 0; type < TC_TYPES; type++) {
        if (s.waiting[type].failed) status = TC_NO_MEMORY;
        tc_vec_free(&s.waiting[type]);
    }
    return tc_reach_end(&s.reach, status);
}
