/* Pairs many operands with many earlier ones of one spot, without a step for each pair. */
#pragma once
#include "analysis/reach.h"

/* Operand `second` must follow a spot's operands from number `from` up to `to`. */
typedef struct {
    uint32_t spot, from, to, second;
} tc_long_query;

/* No path leads to `second` from those of the `firsts` that are in the set, which are `count`.
 * Those that are `unseen` were in no set before. */
typedef struct {
    const uint32_t *firsts;
    tc_source_set set, unseen;
    uint32_t count, second;
} tc_unordered_set;

/* Returns whether more are wanted. */
typedef bool tc_set_taker(void *context, const tc_unordered_set *found);

/* The queries are of one spot, and neither `from` nor `to` ever falls. `operands` are that spot's,
 * from the first query's `from` on. False without memory. */
bool tc_answer_long_queries(tc_reach *reach, const uint32_t *nodes, const uint32_t *operands,
                            const tc_long_query *queries, size_t n_queries, tc_set_taker *take,
                            void *context);

static inline bool tc_set_has(const tc_source_set *set, size_t source) {
    return set->words[source / 64] >> source % 64 & 1;
}
