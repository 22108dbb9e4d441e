/* A number counts only with its follower, because a cut can shorten it. */
#include "log/graphs.h"
#include "log/operands.h"

static bool take_index(tc_cursor *c, uint32_t max, int32_t *value) {
    return tc_take_decimal(c, max, (uint32_t *)value);
}

static bool parse_successors(tc_cursor *c, int32_t op, tc_vec *links) {
    if (TC_TAKE(c, "]")) return true;
    do {
        uint32_t successor;
        if (!tc_take_hex32(c, TC_OLD_MAX_OP, &successor) || !(TC_SEES(c, ",") || TC_SEES(c, "]")))
            return false;
        TC_PUSH(links, tc_graph_link, op, -1, (int32_t)successor);
    } while (TC_TAKE(c, ", "));
    return TC_TAKE(c, "]");
}

static bool parse_stitches(tc_cursor *c, int32_t op, tc_vec *links) {
    for (;;) {
        while (TC_TAKE(c, ",") || TC_TAKE(c, ";")) {
        }
        if (TC_TAKE(c, "]")) return true;
        int32_t position, func, target;
        if (!(TC_TAKE(c, "[") && take_index(c, INT32_MAX, &position) && TC_TAKE(c, "]=") &&
              take_index(c, TC_OLD_MAX_FUNC, &func) && TC_TAKE(c, "!") &&
              take_index(c, TC_OLD_MAX_OP, &target) && tc_left(c) && *c->at != TC_LOST_TEXT))
            return false;
        TC_PUSH(links, tc_graph_link, op, func, target);
    }
}

static bool parse_operations(tc_cursor *c, tc_graphs_row *row, tc_vec *links) {
    for (tc_skip_blanks(c); !TC_SEES(c, "#f"); tc_skip_blanks(c)) {
        uint32_t op, predecessors;
        if (!(TC_TAKE(c, "[") && tc_take_hex32(c, TC_OLD_MAX_OP, &op) &&
              op == (uint32_t)row->ops_seen && TC_TAKE(c, "] #predCnt:") &&
              tc_take_hex32(c, UINT32_MAX, &predecessors) && TC_TAKE(c, " #succList: [") &&
              parse_successors(c, row->ops_seen, links)))
            return false;
        row->ops_seen++;
        if (TC_TAKE(c, " #stitch:[") && !parse_stitches(c, (int32_t)op, links)) return false;
    }
    return true;
}

/* The printer is left in hexadecimal by the operations, if there are any. */
static bool parse_key(tc_cursor *c, tc_graphs_row *row) {
    return TC_TAKE(c, "#funcKey: ") &&
           (row->ops_seen ? tc_take_hex32(c, INT32_MAX, (uint32_t *)&row->key)
                          : take_index(c, INT32_MAX, &row->key)) &&
           TC_SEES(c, " #");
}

void tc_parse_graph(tc_chunk *chunk, tc_event *event, const tc_message *message) {
    tc_graphs_row *row = &event->row.graphs;
    tc_cursor c = message->text;
    event->items.first = TC_COUNT(chunk->graph_links, tc_graph_link);
    row->complete = parse_operations(&c, row, &chunk->graph_links);
    event->items.count = TC_COUNT(chunk->graph_links, tc_graph_link) - event->items.first;
    bool has_key = row->complete && parse_key(&c, row);
    if (!has_key) row->key = -1;
    bool is_damaged = has_key && !tc_parse_operands(chunk, &event->graph, &c);
    tc_emit(chunk, event);
    if (!row->complete) tc_emit_unfinished(chunk, message, TC_LOSS_HOST_CUT_GRAPHS);
    if (is_damaged && message->ending == TC_WHOLE)
        tc_emit_example(chunk,
                        &(tc_message){.text = c, .thread = message->thread, .line = message->line},
                        TC_LOSS_DAMAGED_DETAILS);
}
