/* Finds conflicting operands that share memory, a step after another.
 *
 * Each spot has a queue of the earlier operands that a later one must still be paired with. An
 * operand leaves it once another can stand for it, that is, follows it and conflicts with all that
 * it does. That is a plain write around its box, or one more operand of its spot after something
 * between the two conflicted with them. In a search for examples, nothing leaves a queue. */
#include "analysis/operand_index.h"
#include "analysis/reach.h"
#include <stdlib.h>

typedef struct {
    uint32_t first, last;
    /* The last two steps that had an operand in conflict with this spot. */
    int64_t met, met_before;
    bool is_closed; /* to new operands */
} queue;

typedef struct {
    const tc_operands *operands;
    const int64_t *steps;
    const uint32_t *nodes;
    tc_reach *reach; /* NULL if nothing is ordered */
    bool prunes;     /* whether an operand can stand for another */
    tc_vec *pairs;
    size_t room;           /* for the group's pairs, without `reach` */
    const uint32_t *kinds; /* in a search for examples; else the teams, or NULL */
    /* Only for examples. The map has one more than the index of each two kinds' example. */
    const bool *seeds;
    uint32_t first_seed; /* no pair ends before it */
    tc_vec *examples;
    tc_map example_numbers;
    tc_operand_index index;
    size_t group_start;
    uint32_t *next_in_queue;
    tc_vec queues, found, overwritten;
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
    return (uint64_t)s->kinds[pair.first] << 32 | s->kinds[pair.second];
}

static uint64_t rank_of(tc_pair pair) {
    return (uint64_t)pair.second << 32 | pair.first;
}

/* Answers come late and in any order. Keeping the earliest makes the result independent of that. */
static void keep_examples(search *s) {
    for (size_t i = 0; i < TC_COUNT(*s->pairs, tc_pair) && !s->examples->failed; i++) {
        const tc_pair pair = TC_ITEMS(*s->pairs, tc_pair)[i];
        const uint64_t number = tc_map_get(&s->example_numbers, kinds_of(s, pair));
        if (!number) {
            tc_vec_append(s->examples, &pair, sizeof pair);
            tc_map_put(&s->example_numbers, kinds_of(s, pair), TC_COUNT(*s->examples, tc_pair));
        } else if (rank_of(pair) < rank_of(TC_ITEMS(*s->examples, tc_pair)[number - 1])) {
            TC_ITEMS(*s->examples, tc_pair)[number - 1] = pair;
        }
    }
    s->pairs->size = 0;
}

static void pair_with_queue(search *s, queue *waiting, uint32_t second) {
    if (s->examples &&
        tc_map_get(&s->example_numbers, kinds_of(s, (tc_pair){waiting->first, second})))
        return;
    if (waiting->met != s->steps[second]) {
        waiting->met_before = waiting->met;
        waiting->met = s->steps[second];
    }
    for (uint32_t first = waiting->first; first != TC_NO_NODE && s->room;
         first = s->next_in_queue[first]) {
        if (s->reach) {
            tc_reach_require(s->reach, s->nodes[first], s->nodes[second], (tc_pair){first, second});
        } else {
            TC_PUSH(s->pairs, tc_pair, first, second);
            s->room--;
        }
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
    if (!(nodes[views[view].root].flags & wanted)) return;
    if (own != other && !tc_project(own, box, other, &around)) return;
    s->found.size = 0;
    tc_tree_find(nodes, views[view].root, &around, wanted, &s->found);
    for (size_t i = 0; i < TC_COUNT(s->found, uint32_t); i++) {
        const uint32_t earlier = TC_ITEMS(s->found, uint32_t)[i];
        if (team && team == TC_ITEMS(s->index.spots, tc_spot)[earlier].kind) continue;
        if (own != other && !tc_share_memory(own, box, other, &nodes[earlier].box)) continue;
        pair_with_queue(s, TC_ITEMS(s->queues, queue) + earlier, second);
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
}

static void enqueue(search *s, uint32_t operand) {
    const uint32_t spot = spot_of(s, operand);
    queue *waiting = TC_ITEMS(s->queues, queue) + spot;
    if (waiting->is_closed) return;
    const int64_t between = waiting->met == s->steps[operand] ? waiting->met_before : waiting->met;
    while (s->prunes && waiting->first != TC_NO_NODE && s->steps[waiting->first] < between)
        waiting->first = s->next_in_queue[waiting->first];
    *(waiting->first == TC_NO_NODE ? &waiting->first : &s->next_in_queue[waiting->last]) = operand;
    waiting->last = operand;
    s->next_in_queue[operand] = TC_NO_NODE;
    tc_tree_set_flags(TC_ITEMS(s->index.nodes, tc_tree_node), spot,
                      flag_of(s->operands->access[operand]));
}

/* Queues change only after the whole step is paired, because nothing is known of its own order. */
static void search_step(search *s, uint32_t first, uint32_t end) {
    s->overwritten.size = 0;
    for (uint32_t i = first; i < end; i++)
        if (spot_of(s, i) != TC_NO_NODE && s->room && i >= s->first_seed) pair_with_earlier(s, i);
    for (size_t i = 0; i < TC_COUNT(s->overwritten, uint32_t); i++) {
        const uint32_t spot = TC_ITEMS(s->overwritten, uint32_t)[i];
        TC_ITEMS(s->queues, queue)[spot].first = TC_NO_NODE;
        tc_tree_set_flags(TC_ITEMS(s->index.nodes, tc_tree_node), spot, 0);
    }
    for (uint32_t i = first; i < end; i++)
        if (spot_of(s, i) != TC_NO_NODE) enqueue(s, i);
    if (s->examples) keep_examples(s);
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
    s->queues.size = 0;
    for (size_t i = 0; i < TC_COUNT(s->index.spots, tc_spot); i++)
        TC_PUSH(&s->queues, queue, TC_NO_NODE, TC_NO_NODE, INT64_MIN, INT64_MIN, false);
    if (s->queues.failed) return false;
    if (s->examples) keep_to_seeds(s, first, end);
    for (uint32_t step_end; first < end; first = step_end) {
        step_end = end_of_run(s->steps, first, end);
        search_step(s, first, step_end);
    }
    return !s->found.failed && !s->overwritten.failed && !s->pairs->failed;
}

static tc_status search_groups(search *s, const int64_t *groups, size_t limit) {
    const size_t count = s->operands->count;
    s->next_in_queue = count < TC_NO_NODE ? malloc((count + 1) * sizeof(uint32_t)) : NULL;
    bool ok = s->next_in_queue;
    for (uint32_t first = 0, end; ok && first < count; first = end) {
        end = end_of_run(groups, first, count);
        s->room = limit;
        ok = search_group(s, first, end);
    }
    free(s->next_in_queue);
    tc_index_free(&s->index);
    tc_vec_free(&s->queues);
    tc_vec_free(&s->found);
    tc_vec_free(&s->overwritten);
    return ok ? TC_OK : TC_NO_MEMORY;
}

tc_status tc_find_overlaps(const tc_operands *operands, const int64_t *groups, const int64_t *steps,
                           const tc_graph *graph, const uint32_t *nodes, const uint32_t *teams,
                           tc_vec *pairs, tc_vec *cycles) {
    tc_reach reach;
    search s = {operands, steps, nodes, &reach, .prunes = true, .pairs = pairs, .kinds = teams};
    tc_status status = tc_reach_begin(&reach, graph, pairs, cycles);
    if (status == TC_OK) status = search_groups(&s, groups, SIZE_MAX);
    return tc_reach_end(&reach, status);
}

tc_status tc_find_examples(const tc_operands *operands, const int64_t *groups, const int64_t *steps,
                           const tc_graph *graph, const uint32_t *nodes, const uint32_t *kinds,
                           const bool *seeds, tc_vec *pairs, tc_vec *cycles) {
    tc_reach reach;
    tc_vec unordered = {0};
    search s = {
        operands,         steps, nodes, &reach, .pairs = &unordered, .kinds = kinds, .seeds = seeds,
        .examples = pairs};
    tc_status status = tc_reach_begin(&reach, graph, &unordered, cycles);
    if (status == TC_OK) status = search_groups(&s, groups, SIZE_MAX);
    status = tc_reach_end(&reach, status);
    keep_examples(&s);
    if (pairs->failed || s.example_numbers.failed) status = TC_NO_MEMORY;
    tc_vec_free(&unordered);
    tc_map_free(&s.example_numbers);
    return status;
}

tc_status tc_find_concurrent(const tc_operands *operands, const int64_t *groups,
                             const int64_t *steps, size_t limit, tc_vec *pairs) {
    search s = {.operands = operands, .steps = steps, .pairs = pairs};
    return search_groups(&s, groups, limit);
}
