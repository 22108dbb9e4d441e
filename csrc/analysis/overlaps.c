/* Finds conflicting operands that share memory, a step after another.
 *
 * Each spot has a queue of the earlier operands that a later one must still be paired with. An
 * operand leaves it once another can stand for it, that is, follows it and conflicts with all that
 * it does. That is a plain write around its box, or one more operand of its spot after something
 * between the two conflicted with them. In a search for examples, nothing leaves a queue.
 * A long queue is paired as a whole, so that many readers and many writers cost no step for each
 * two of them. */
#include "analysis/long_queues.h"
#include "analysis/operand_index.h"
#include <stdlib.h>

enum { LONG_QUEUE = 64, MAX_LONG_QUERIES = 1 << 20 };

/* All operands that a spot has had are a list. The queue is those from number `n_gone` on. */
typedef struct {
    uint32_t first, last, n_gone, n_added;
    /* The last two steps that had an operand in conflict with this spot. */
    int64_t met, met_before;
    size_t n_paired;      /* one by one */
    uint32_t first_asked; /* the operand at which its open long queries begin, if it has any */
    /* A node that all its operands have an edge to, or TC_NO_NODE; and `n_added` when that was
     * looked for. */
    uint32_t hub, n_at_hub;
    bool is_closed; /* to new operands */
} queue;

typedef struct {
    const tc_operands *operands;
    const int64_t *steps;
    const uint32_t *nodes;
    tc_reach *reach; /* NULL if nothing is ordered */
    bool prunes;     /* whether an operand can stand for another */
    tc_vec *pairs;
    size_t most_pairs;     /* the search of a group ends when there are so many */
    const uint32_t *kinds; /* in a search for examples; else the teams, or NULL */
    /* Only for examples. The map has one more than the index of each two kinds' example. Without
     * seeds, every pair is counted. */
    const bool *seeds;
    uint32_t first_seed; /* no pair ends before it */
    tc_vec *examples, *counts;
    bool *involved;
    tc_map example_numbers;
    tc_operand_index index;
    size_t group_start, group_size;
    uint32_t *next_in_queue;
    tc_vec queues, found, overwritten, long_queries;
    bool failed;
} search;

/* A spot whose queue has an operand has the flag of its access. */
static uint8_t flag_of(unsigned access) {
    return (uint8_t)(1u << access);
}

static uint8_t flags_in_conflict(unsigned access) {
    uint8_t flags = 0;
    for (unsigned other = 0; other <= (TC_WRITES | TC_ATOMIC); other++)
        if ((access | other) & TC_WRITES && !(access & other & TC_ATOMIC)) flags |= flag_of(other);
    return flags;
}

static uint32_t spot_of(const search *s, size_t operand) {
    return TC_ITEMS(s->index.spot_of, uint32_t)[operand - s->group_start];
}

static uint64_t kinds_of(const search *s, tc_pair pair) {
    return s->kinds ? (uint64_t)s->kinds[pair.first] << 32 | s->kinds[pair.second] : 0;
}

static uint64_t rank_of(tc_pair pair) {
    return (uint64_t)pair.second << 32 | pair.first;
}

/* Answers come late and in any order. Keeping the earliest makes the result independent of that. */
static void keep_example(search *s, tc_pair pair, int64_t count) {
    const uint64_t number = tc_map_get(&s->example_numbers, kinds_of(s, pair));
    if (s->failed) return;
    if (!number) {
        tc_vec_append(s->examples, &pair, sizeof pair);
        tc_vec_append(s->counts, &count, sizeof count);
        tc_map_put(&s->example_numbers, kinds_of(s, pair), TC_COUNT(*s->examples, tc_pair));
        s->failed = s->examples->failed || s->counts->failed || s->example_numbers.failed;
        return;
    }
    tc_pair *example = TC_ITEMS(*s->examples, tc_pair) + number - 1;
    if (rank_of(pair) < rank_of(*example)) *example = pair;
    TC_ITEMS(*s->counts, int64_t)[number - 1] += count;
}

static void keep_examples(search *s) {
    for (size_t i = 0; i < TC_COUNT(*s->pairs, tc_pair); i++) {
        const tc_pair pair = TC_ITEMS(*s->pairs, tc_pair)[i];
        if (s->involved) s->involved[pair.first] = s->involved[pair.second] = true;
        keep_example(s, pair, 1);
    }
    s->pairs->size = 0;
}

static bool has_room(const search *s) {
    return TC_COUNT(*s->pairs, tc_pair) < s->most_pairs;
}

static bool list_set(void *context, const tc_unordered_set *found) {
    search *s = context;
    for (size_t i = 0; i < TC_SET_SOURCES; i++)
        if (tc_set_has(&found->set, i)) TC_PUSH(s->pairs, tc_pair, found->firsts[i], found->second);
    return has_room(s);
}

/* The operands of one spot are of one kind. */
static bool count_set(void *context, const tc_unordered_set *found) {
    search *s = context;
    size_t earliest = 0;
    while (!found->set.words[earliest / 64]) earliest += 64;
    earliest += (size_t)__builtin_ctzll(found->set.words[earliest / 64]);
    keep_example(s, (tc_pair){found->firsts[earliest], found->second}, found->count);
    if (!s->involved) return true;
    s->involved[found->second] = true;
    for (size_t word = 0; word < TC_SET_WORDS; word++)
        for (uint64_t bits = found->unseen.words[word]; bits; bits &= bits - 1)
            s->involved[found->firsts[64 * word + (size_t)__builtin_ctzll(bits)]] = true;
    return true;
}

static int by_spot(const void *a, const void *b) {
    const tc_long_query *x = a, *y = b;
    if (x->spot != y->spot) return x->spot < y->spot ? -1 : 1;
    return (x->second > y->second) - (x->second < y->second);
}

static void answer_long_queries(search *s) {
    tc_long_query *queries = TC_ITEMS(s->long_queries, tc_long_query);
    const size_t count = TC_COUNT(s->long_queries, tc_long_query);
    if (count) qsort(queries, count, sizeof *queries, by_spot);
    for (size_t first = 0, end = 0; first < count && has_room(s) && !s->failed; first = end) {
        queue *waiting = TC_ITEMS(s->queues, queue) + queries[first].spot;
        while (end < count && queries[end].spot == queries[first].spot) end++;
        s->found.size = 0;
        for (uint32_t n = queries[first].from, at = waiting->first_asked; n < queries[end - 1].to;
             n++, at = s->next_in_queue[at])
            TC_PUSH(&s->found, uint32_t, at);
        waiting->first_asked = TC_NO_NODE;
        if (s->found.failed ||
            !tc_answer_long_queries(s->reach, s->nodes, TC_ITEMS(s->found, uint32_t),
                                    queries + first, end - first,
                                    s->examples ? count_set : list_set, s))
            s->failed = true;
    }
    s->long_queries.size = 0;
}

/* A long query costs a pass over the graph, which pays once single pairs have cost as much. */
static bool is_long(const search *s, const queue *waiting) {
    const bool has_paid = waiting->n_paired >= s->group_size;
    return s->reach && has_paid && waiting->n_added - waiting->n_gone >= LONG_QUEUE;
}

/* PyPTO joins many operations to many others through a hub, which answers for all of them. */
static bool follows_hub(search *s, queue *waiting, uint32_t second) {
    if (waiting->n_at_hub != waiting->n_added) {
        waiting->n_at_hub = waiting->n_added;
        waiting->hub = tc_reach_busiest_before(s->reach, s->nodes[second]);
        for (uint32_t at = waiting->first; at != TC_NO_NODE && waiting->hub != TC_NO_NODE;
             at = s->next_in_queue[at])
            if (!tc_reach_has_edge(s->reach, s->nodes[at], waiting->hub)) waiting->hub = TC_NO_NODE;
    }
    return waiting->hub != TC_NO_NODE &&
           tc_reach_has_edge(s->reach, waiting->hub, s->nodes[second]);
}

static void pair_with_queue(search *s, uint32_t spot, uint32_t second) {
    queue *waiting = TC_ITEMS(s->queues, queue) + spot;
    if (s->seeds && tc_map_get(&s->example_numbers, kinds_of(s, (tc_pair){waiting->first, second})))
        return;
    if (waiting->met != s->steps[second]) {
        waiting->met_before = waiting->met;
        waiting->met = s->steps[second];
    }
    if (is_long(s, waiting)) {
        if (follows_hub(s, waiting, second)) return;
        if (waiting->first_asked == TC_NO_NODE) waiting->first_asked = waiting->first;
        TC_PUSH(&s->long_queries, tc_long_query, spot, waiting->n_gone, waiting->n_added, second);
        return;
    }
    for (uint32_t first = waiting->first; first != TC_NO_NODE && has_room(s);
         first = s->next_in_queue[first], waiting->n_paired++) {
        if (s->reach)
            tc_reach_require(s->reach, s->nodes[first], s->nodes[second], (tc_pair){first, second});
        else
            TC_PUSH(s->pairs, tc_pair, first, second);
    }
}

static void pair_within_view(search *s, uint32_t second, uint32_t view) {
    const tc_tree_node *nodes = TC_ITEMS(s->index.nodes, tc_tree_node);
    const tc_indexed_view *views = TC_ITEMS(s->index.views, tc_indexed_view);
    const tc_spot spot = TC_ITEMS(s->index.spots, tc_spot)[spot_of(s, second)];
    const tc_view *own = &views[spot.view].view, *other = &views[view].view;
    const tc_box *box = &nodes[spot_of(s, second)].box;
    const uint8_t wanted = flags_in_conflict(spot.access);
    const uint32_t team = s->examples ? 0 : spot.kind;
    tc_box around = *box;
    if (!views[view].n_spots || !(nodes[views[view].root].flags & wanted)) return;
    if (own != other && !tc_project(own, box, other, &around)) return;
    s->found.size = 0;
    tc_tree_find(nodes, views[view].root, &around, wanted, &s->found);
    for (size_t i = 0; i < TC_COUNT(s->found, uint32_t); i++) {
        const uint32_t earlier = TC_ITEMS(s->found, uint32_t)[i];
        if (team && team == TC_ITEMS(s->index.spots, tc_spot)[earlier].kind) continue;
        if (own != other && !tc_share_memory(own, box, other, &nodes[earlier].box)) continue;
        pair_with_queue(s, earlier, second);
        if (s->prunes && !team && own == other && spot.access == TC_WRITES &&
            tc_box_holds(box, &nodes[earlier].box))
            TC_PUSH(&s->overwritten, uint32_t, earlier);
    }
}

static void pair_with_earlier(search *s, uint32_t second) {
    const tc_view_link *links = TC_ITEMS(s->index.links, tc_view_link);
    const uint32_t view = TC_ITEMS(s->index.spots, tc_spot)[spot_of(s, second)].view;
    uint32_t link = TC_ITEMS(s->index.views, tc_indexed_view)[view].neighbours;
    for (; link != TC_NO_NODE; link = links[link].next)
        pair_within_view(s, second, links[link].view);
    if (TC_COUNT(s->long_queries, tc_long_query) >= MAX_LONG_QUERIES) answer_long_queries(s);
    if (s->examples) keep_examples(s);
}

static void enqueue(search *s, uint32_t operand) {
    const uint32_t spot = spot_of(s, operand);
    queue *waiting = TC_ITEMS(s->queues, queue) + spot;
    if (waiting->is_closed) return;
    const int64_t between = waiting->met == s->steps[operand] ? waiting->met_before : waiting->met;
    while (s->prunes && waiting->first != TC_NO_NODE && s->steps[waiting->first] < between) {
        waiting->first = s->next_in_queue[waiting->first];
        waiting->n_gone++;
    }
    if (waiting->first == TC_NO_NODE) waiting->first = operand;
    if (waiting->n_added++) s->next_in_queue[waiting->last] = operand;
    waiting->last = operand;
    s->next_in_queue[operand] = TC_NO_NODE;
    tc_tree_set_flags(TC_ITEMS(s->index.nodes, tc_tree_node), spot,
                      flag_of(s->operands->access[operand]));
}

/* Queues change only after the whole step is paired, because nothing is known of its own order. */
static void search_step(search *s, uint32_t first, uint32_t end) {
    s->overwritten.size = 0;
    for (uint32_t i = first; i < end; i++)
        if (spot_of(s, i) != TC_NO_NODE && has_room(s) && i >= s->first_seed)
            pair_with_earlier(s, i);
    for (size_t i = 0; i < TC_COUNT(s->overwritten, uint32_t); i++) {
        const uint32_t spot = TC_ITEMS(s->overwritten, uint32_t)[i];
        queue *waiting = TC_ITEMS(s->queues, queue) + spot;
        waiting->first = TC_NO_NODE;
        waiting->n_gone = waiting->n_added;
        tc_tree_set_flags(TC_ITEMS(s->index.nodes, tc_tree_node), spot, 0);
    }
    for (uint32_t i = first; i < end; i++)
        if (spot_of(s, i) != TC_NO_NODE) enqueue(s, i);
}

static uint32_t end_of_run(const int64_t *values, uint32_t first, size_t limit) {
    uint32_t end = first;
    while (end < limit && values[end] == values[first]) end++;
    return end;
}

static void flag_seeds(search *s, uint32_t first, uint32_t end, uint8_t flags) {
    for (uint32_t i = first; i < end; i++)
        if (s->seeds[i] && spot_of(s, i) != TC_NO_NODE)
            tc_tree_set_flags(TC_ITEMS(s->index.nodes, tc_tree_node), spot_of(s, i), flags);
}

/* Without this, one race would make the search of a whole task quadratic. */
static void keep_to_seeds(search *s, uint32_t first, uint32_t end) {
    const tc_tree_node *nodes = TC_ITEMS(s->index.nodes, tc_tree_node);
    for (s->first_seed = first; s->first_seed < end && !s->seeds[s->first_seed];) s->first_seed++;
    flag_seeds(s, first, end, 1);
    for (uint32_t spot = 0; spot < TC_COUNT(s->index.spots, tc_spot); spot++) {
        if (nodes[spot].flags) continue;
        const uint32_t view = TC_ITEMS(s->index.spots, tc_spot)[spot].view;
        const uint32_t root = TC_ITEMS(s->index.views, tc_indexed_view)[view].root;
        bool is_inside = false;
        s->found.size = 0;
        tc_tree_find(nodes, root, &nodes[spot].box, 1, &s->found);
        for (size_t i = 0; i < TC_COUNT(s->found, uint32_t) && !is_inside; i++)
            is_inside = tc_box_holds(&nodes[TC_ITEMS(s->found, uint32_t)[i]].box, &nodes[spot].box);
        TC_ITEMS(s->queues, queue)[spot].is_closed = !is_inside;
    }
    flag_seeds(s, first, end, 0);
}

static bool search_group(search *s, uint32_t first, uint32_t end) {
    if (!tc_index_operands(&s->index, s->operands, s->steps, s->kinds, first, end)) return false;
    s->group_start = first;
    s->group_size = end - first;
    s->queues.size = 0;
    for (size_t i = 0; i < TC_COUNT(s->index.spots, tc_spot); i++)
        TC_PUSH(&s->queues, queue, .first = TC_NO_NODE, .met = INT64_MIN, .met_before = INT64_MIN,
                .first_asked = TC_NO_NODE);
    if (s->queues.failed) return false;
    if (s->seeds) keep_to_seeds(s, first, end);
    for (uint32_t step_end; first < end; first = step_end) {
        step_end = end_of_run(s->steps, first, end);
        search_step(s, first, step_end);
    }
    answer_long_queries(s);
    if (s->reach) tc_reach_answer(s->reach);
    if (s->examples) keep_examples(s);
    s->pairs->size = TC_MIN(TC_COUNT(*s->pairs, tc_pair), s->most_pairs) * sizeof(tc_pair);
    return !s->failed && !s->found.failed && !s->overwritten.failed && !s->long_queries.failed &&
           !s->pairs->failed;
}

static tc_status search_groups(search *s, const int64_t *groups, size_t limit) {
    const size_t count = s->operands->count;
    s->next_in_queue = count < TC_NO_NODE ? malloc((count + 1) * sizeof(uint32_t)) : NULL;
    bool ok = s->next_in_queue;
    for (uint32_t first = 0, end; ok && first < count; first = end) {
        end = end_of_run(groups, first, count);
        s->most_pairs = TC_COUNT(*s->pairs, tc_pair) + limit;
        ok = search_group(s, first, end);
    }
    free(s->next_in_queue);
    tc_index_free(&s->index);
    tc_vec_free(&s->queues);
    tc_vec_free(&s->found);
    tc_vec_free(&s->overwritten);
    tc_vec_free(&s->long_queries);
    tc_map_free(&s->example_numbers);
    return ok ? TC_OK : TC_NO_MEMORY;
}

static tc_status search_graph(search *s, const int64_t *groups, const tc_graph *graph, size_t limit,
                              tc_vec *cycles) {
    tc_reach reach;
    s->reach = &reach;
    tc_status status = tc_reach_begin(&reach, graph, s->pairs, cycles);
    if (status == TC_OK) status = search_groups(s, groups, limit);
    s->reach = NULL;
    return tc_reach_end(&reach, status);
}

tc_status tc_find_overlaps(const tc_operands *operands, const int64_t *groups, const int64_t *steps,
                           const tc_graph *graph, const uint32_t *nodes, const uint32_t *teams,
                           size_t limit, tc_vec *pairs, tc_vec *cycles) {
    search s = {operands, steps, nodes, .prunes = true, .pairs = pairs, .kinds = teams};
    return search_graph(&s, groups, graph, limit, cycles);
}

static tc_status search_for_examples(search s, const int64_t *groups, const tc_graph *graph,
                                     tc_vec *cycles) {
    tc_vec unordered = {0};
    s.pairs = &unordered;
    const tc_status status = search_graph(&s, groups, graph, SIZE_MAX, cycles);
    tc_vec_free(&unordered);
    return status;
}

tc_status tc_find_examples(const tc_operands *operands, const int64_t *groups, const int64_t *steps,
                           const tc_graph *graph, const uint32_t *nodes, const uint32_t *kinds,
                           const bool *seeds, tc_vec *pairs, tc_vec *cycles) {
    tc_vec counts = {0};
    const search s = {operands,         steps,          nodes,
                      .kinds = kinds,   .seeds = seeds, .examples = pairs,
                      .counts = &counts};
    const tc_status status = search_for_examples(s, groups, graph, cycles);
    tc_vec_free(&counts);
    return status;
}

tc_status tc_count_overlaps(const tc_operands *operands, const int64_t *groups,
                            const int64_t *steps, const tc_graph *graph, const uint32_t *nodes,
                            const uint32_t *kinds, tc_vec *pairs, tc_vec *counts, bool *involved,
                            tc_vec *cycles) {
    const search s = {operands,
                      steps,
                      nodes,
                      .kinds = kinds,
                      .examples = pairs,
                      .counts = counts,
                      .involved = involved};
    return search_for_examples(s, groups, graph, cycles);
}

tc_status tc_find_concurrent(const tc_operands *operands, const int64_t *groups,
                             const int64_t *steps, size_t limit, tc_vec *pairs) {
    search s = {.operands = operands, .steps = steps, .pairs = pairs};
    return search_groups(&s, groups, limit);
}
