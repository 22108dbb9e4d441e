#include "analysis/long_queues.h"
#include "base/support.h"

/* The bits of a word that stand for sources below `end`, if its first stands for `start`. */
static uint64_t bits_below(int64_t end, int64_t start) {
    if (end <= start) return 0;
    return end - start >= 64 ? UINT64_MAX : (UINT64_C(1) << (end - start)) - 1;
}

static void keep_unordered(tc_unordered_set *found, tc_long_query query, int64_t start,
                           tc_source_set *seen) {
    found->count = 0;
    for (int i = 0; i < TC_SET_WORDS; i++, start += 64) {
        uint64_t *word = &found->set.words[i];
        *word = ~*word & bits_below(query.to, start) & ~bits_below(query.from, start);
        found->unseen.words[i] = *word & ~seen->words[i];
        seen->words[i] |= *word;
        if (*word) found->count += *word == UINT64_MAX ? 64 : (uint32_t)__builtin_popcountll(*word);
    }
}

bool tc_answer_long_queries(tc_reach *reach, const uint32_t *nodes, const uint32_t *operands,
                            const tc_long_query *queries, size_t n_queries, tc_set_taker *take,
                            void *context) {
    const uint32_t last = queries[n_queries - 1].to;
    size_t first = 0, end = 0;
    for (uint32_t start = queries->from, count; start < last; start += count, operands += count) {
        uint32_t sources[TC_SET_SOURCES], highest = 0;
        count = TC_MIN(last - start, TC_SET_SOURCES);
        while (queries[first].to <= start) first++;
        while (end < n_queries && queries[end].from < start + count) end++;
        if (first >= end) continue;
        for (size_t i = first; i < end; i++)
            highest = TC_MAX(highest, reach->rank[nodes[queries[i].second]]);
        for (uint32_t i = 0; i < count; i++) sources[i] = nodes[operands[i]];
        if (!tc_reach_spread(reach, sources, count, highest)) return false;
        tc_source_set seen = {{0}};
        for (size_t i = first; i < end; i++) {
            const uint32_t second = queries[i].second;
            tc_unordered_set found = {operands, tc_reach_sources(reach, nodes[second]),
                                      .second = second};
            keep_unordered(&found, queries[i], start, &seen);
            if (found.count && !take(context, &found)) return true;
        }
    }
    return true;
}
