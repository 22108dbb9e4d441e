/* Recognises messages, and parses the short ones. Parts that only some releases print are
 * optional, so no release has to be detected. */
#include "events.h"

static void skip_digits(tc_cursor *c) {
    while (tc_left(c) && tc_is_digit(*c->at)) c->at++;
}

static tc_event_kind classify_trace(tc_cursor c) {
    if (TC_TAKE(&c, "#trace: #DEvent{DUid{")) {
        skip_digits(&c);
        if (TC_SEES(&c, "},DActStitchStart{")) return TC_FUNCTION_BEGINS;
        if (TC_SEES(&c, "},DActSubmit{")) return TC_TASK_SUBMITTED;
    } else if (TC_TAKE(&c, "#trace: #REvent{RUid{")) {
        if (TC_FIND(&c, "}") && TC_SEES(&c, "},RActDup{name{")) return TC_FUNCTION_NAMED;
    }
    return TC_UNUSED;
}

static tc_event_kind classify_bracketed(tc_cursor c) {
    if (TC_TAKE(&c, "[UpdateSlots] ")) {
        if (TC_SEES(&c, "slot ")) return TC_FLAT_SNAPSHOT;
        if (TC_SEES(&c, " incast slot ")) return TC_SNAPSHOT;
        if (!TC_TAKE(&c, " slot ")) return TC_UNUSED;
        skip_digits(&c);
        return TC_SEES(&c, " CellMatchPartial=") ? TC_FLAT_SNAPSHOT : TC_SNAPSHOT;
    }
    if (TC_SEES(&c, "[PartialUpdateStitch] enter ")) return TC_TABLE_SIZE;
    if (TC_SEES(&c, "[DecideSlotAddress] Update ")) return TC_LISTING_HEADING;
    if (TC_SEES(&c, "[DecideSlotAddress]   Slot [")) return TC_SLOT_LISTING;
    return TC_SEES(&c, "[DEVICE] DevProgram") ? TC_PROGRAM : TC_UNUSED;
}

tc_event_kind tc_classify(tc_cursor c) {
    if (!tc_left(&c)) return TC_UNUSED;
    switch (*c.at) {
    case '#': return classify_trace(c);
    case '[': return classify_bracketed(c);
    case 'A': return TC_SEES(&c, "Added opId to cell[") ? TC_FILL : TC_UNUSED;
    case 'C':
        if (TC_SEES(&c, "CellMatchHandleFillEnhanceExec: cell[")) return TC_FILL_ADDRESS;
        if (!TC_TAKE(&c, "CellMatchStitchHandle: cell[")) return TC_UNUSED;
        skip_digits(&c);
        return TC_SEES(&c, "] ") ? TC_OUTCOME : TC_LOOKUP;
    case 'D':
        if (TC_SEES(&c, "DeviceStitchContext::HandleOneStitch ")) return TC_EDGE;
        return TC_SEES(&c, "Duplicate stitch ignore.") ? TC_EDGE_DUPLICATE : TC_UNUSED;
    case 'O':
        return TC_SEES(&c, "Op count not enough for cell[") ||
                       (TC_TAKE(&c, "Op type ") && TC_FIND(&c, " not supported in cell["))
                   ? TC_FAILED_FILL
                   : TC_UNUSED;
    case 'S': return TC_SEES(&c, "Stitch dependency: (") ? TC_EDGE_SOURCE : TC_UNUSED;
    case 'e': return TC_SEES(&c, "end control flow.") ? TC_LAUNCH_ENDS : TC_UNUSED;
    case 's': return TC_SEES(&c, "start control flow.") ? TC_LAUNCH_BEGINS : TC_UNUSED;
    case 'f':
        if (!TC_TAKE(&c, "func ")) return TC_UNUSED;
        skip_digits(&c);
        return TC_SEES(&c, " [0] #") || TC_SEES(&c, "  #funcKey") ? TC_GRAPH : TC_UNUSED;
    default: return TC_UNUSED;
    }
}

/* Each of these reads a label and the value after it. */
#define INDEX(label, value) (TC_TAKE(c, label) && tc_take_index(c, INT32_MAX, value))
#define FUNC(label, value) (TC_TAKE(c, label) && tc_take_index(c, TC_OLD_MAX_FUNC, value))
#define CELL(label, value) (TC_TAKE(c, label) && tc_take_index(c, TC_MAX_CELLS - 1, value))
#define BYTE(label, value) (TC_TAKE(c, label) && take_byte(c, value))
#define HEX32(label, value) (TC_TAKE(c, label) && tc_take_hex32(c, UINT32_MAX, value))
#define HEX64(label, value) (TC_TAKE(c, label) && tc_take_hex(c, value))
#define POINTER(label) (TC_TAKE(c, label) && (TC_TAKE(c, "(nil)") || HEX64("0x", &pointer)))
#define ID(label, func, op) (TC_TAKE(c, label) && tc_take_func_op(c, func, op))

TC_INLINE bool take_byte(tc_cursor *c, uint8_t *value) {
    uint32_t wide;
    if (!tc_take_decimal(c, UINT8_MAX, &wide)) return false;
    *value = (uint8_t)wide;
    return true;
}

static bool parse_function_named(tc_cursor *c, tc_event *e, tc_chunk *chunk) {
    int32_t stale;
    if (!(INDEX("#trace: #REvent{RUid{", &stale) && INDEX(",", &stale) &&
          INDEX(",", &e->function.key) && TC_TAKE(c, "},RActDup{name{\"") && tc_left(c) >= 4 &&
          memcmp(c->end - 4, "\"}}}", 4) == 0))
        return false;
    e->items = tc_keep_text(chunk, (tc_cursor){c->at, c->end - 4});
    return true;
}

static bool parse_task_event(tc_cursor *c, tc_event *e) {
    int32_t task;
    if (!INDEX("#trace: #DEvent{DUid{", &e->place.task)) return false;
    if (e->kind == TC_TASK_SUBMITTED)
        return TC_TAKE(c, "},DActSubmit{") &&
               tc_take_index(c, TC_OLD_MAX_FUNC + 1, &e->task.functions) && TC_TAKE(c, "}}");
    return INDEX("},DActStitchStart{RUid{", &task) && task == e->place.task &&
           FUNC(",", &e->function.func) && INDEX(",", &e->function.key) && TC_TAKE(c, "}}}");
}

static bool parse_lookup(tc_cursor *c, tc_event *e) {
    tc_lookups_row *row = &e->lookup;
    uint64_t id;
    if (!(CELL("CellMatchStitchHandle: cell[", &row->cell) &&
          HEX64("], cellMatchTableData=0x", &e->address) && BYTE(", myOpType=", &row->type) &&
          HEX32(", mytagId=", &row->tag) && INDEX(", slotIdx=", &row->slot) &&
          HEX64(", myTaskid=", &id) && !tc_left(c)))
        return false;
    row->func = id >> TC_OP_BITS & TC_MAX_FUNC;
    row->op = id & TC_MAX_OP;
    return true;
}

static bool parse_outcome(tc_cursor *c, tc_lookups_row *row) {
    if (!CELL("CellMatchStitchHandle: cell[", &row->cell)) return false;
    row->outcome = TC_SEES(c, "] early return, curActiveOpType=NONE") ? TC_OUTCOME_UNTOUCHED
                   : TC_SEES(c, "] early return, storedTagId=")       ? TC_OUTCOME_STALE_TAG
                   : TC_SEES(c, "] mutex op,")                        ? TC_OUTCOME_CURRENT
                   : TC_SEES(c, "] prev mutex,")                      ? TC_OUTCOME_PREVIOUS
                                                                      : TC_OUTCOME_NONE;
    return true;
}

static bool parse_edge(tc_cursor *c, tc_edges_row *row) {
    uint64_t pointer;
    row->slot = row->cell = -1;
    return POINTER("DeviceStitchContext::HandleOneStitch ") && POINTER(" stitchlist ") &&
           ID(" [", &row->src_func, &row->src_op) && ID("] -> [", &row->dst_func, &row->dst_op) &&
           TC_TAKE(c, "]");
}

static bool parse_edge_source(tc_cursor *c, tc_edges_row *row) {
    int32_t unused;
    return ID("Stitch dependency: (", &row->src_func, &row->src_op) &&
           ID(") -> (", &row->dst_func, &row->dst_op) && INDEX("), cellopType=", &unused) &&
           INDEX(", cellopCount=", &unused) && INDEX(", slotIdx=", &row->slot) && TC_TAKE(c, ",");
}

static bool parse_fill(tc_cursor *c, tc_fills_row *row) {
    uint64_t word;
    return CELL("Added opId to cell[", &row->cell) && HEX64("]: taskId=0x", &word) &&
           HEX32(" (Tagid=", &row->tag) && FUNC(", funcIdx=", &row->func) &&
           INDEX(", opIdx=", &row->op) && BYTE("), index=", &row->index) &&
           BYTE(", opType=", &row->type) && !tc_left(c) && word >> 32 == row->tag &&
           (int32_t)(word >> TC_OP_BITS & TC_MAX_FUNC) == row->func &&
           (int32_t)(word & TC_MAX_OP) == row->op;
}

static bool parse_failed_fill(tc_cursor *c, tc_failed_fills_row *row) {
    if (TC_SEES(c, "Op type ")) {
        row->code = TC_NO_LIST;
        row->count = 1;
        return BYTE("Op type ", &row->type) && CELL(" not supported in cell[", &row->cell) &&
               INDEX("], maxCount=", &row->capacity);
    }
    row->code = TC_LIST_FULL;
    return CELL("Op count not enough for cell[", &row->cell) && BYTE("], opType=", &row->type) &&
           INDEX(", newCount=", &row->count) && INDEX(", maxCount=", &row->capacity);
}

static bool parse_table_size(tc_cursor *c, tc_table_sizes_row *row) {
    if (!(INDEX("[PartialUpdateStitch] enter slotIdx=", &row->slot) && TC_FIND(c, "tableSize=") &&
          TC_TAKE(c, "tableSize=") && tc_left(c) && tc_is_digit(*c->at)))
        return false;
    for (; tc_left(c) && tc_is_digit(*c->at) && row->words < INT64_MAX / 16; c->at++)
        row->words = row->words * 10 + (*c->at - '0');
    return TC_TAKE(c, " ");
}

static bool parse_slot_listing(tc_cursor *c, tc_slot_listings_row *row) {
    TC_TAKE(c, "[DecideSlotAddress]   Slot [");
    tc_skip_blanks(c);
    row->property = row->partial = -1;
    row->mask = row->stitch_dup_idx = -1;
    if (!INDEX("", &row->slot)) return false;
    if (!TC_TAKE(c, "]: <no tensor>")) {
        if (!HEX64("]: &0x", &row->address)) return false;
        row->property = TC_TAKE(c, ", EXTERNAL")                ? 0
                        : TC_TAKE(c, ", DEVTASK_INNER_OUTCAST") ? 1
                        : TC_TAKE(c, ", BOUNDARY_OUTCAST")      ? 2
                                                                : -1;
        if (row->property < 0) return false;
    }
    row->output = TC_TAKE(c, " <output>");
    row->assemble = TC_TAKE(c, " <assemble>");
    if (!tc_left(c)) return true;
    uint32_t mask, partial, index;
    if (!(HEX32(" | mask=0x", &mask) && TC_TAKE(c, " partial=") &&
          tc_take_decimal(c, 1, &partial) && TC_TAKE(c, " stitchDupIdx=")))
        return false;
    bool negative = TC_TAKE(c, "-");
    if (!tc_take_decimal(c, UINT32_MAX, &index)) return false;
    row->mask = mask;
    row->partial = (int8_t)partial;
    row->stitch_dup_idx = negative ? -(int64_t)index : index;
    return true;
}

static bool parse_short(tc_chunk *chunk, tc_message *message, tc_event *e) {
    tc_cursor *c = &message->text;
    /* A message that ends in a number cannot show that it is whole. */
    bool whole = message->ending == TC_WHOLE;
    switch (e->kind) {
    case TC_LAUNCH_BEGINS: e->launch.time = message->time; return true;
    case TC_FUNCTION_NAMED: return parse_function_named(c, e, chunk);
    case TC_FUNCTION_BEGINS:
    case TC_TASK_SUBMITTED: return parse_task_event(c, e);
    case TC_LOOKUP: return whole && parse_lookup(c, e);
    case TC_OUTCOME: return parse_outcome(c, &e->lookup) && (whole || e->lookup.outcome);
    case TC_EDGE: return parse_edge(c, &e->edge);
    case TC_EDGE_SOURCE: return parse_edge_source(c, &e->edge);
    case TC_FILL_ADDRESS:
        return whole && CELL("CellMatchHandleFillEnhanceExec: cell[", &e->fill.cell) &&
               HEX64("], cellMatchTableData=0x", &e->address);
    case TC_FILL: return parse_fill(c, &e->fill);
    case TC_FAILED_FILL: return whole && parse_failed_fill(c, &e->failed_fill);
    case TC_TABLE_SIZE: return parse_table_size(c, &e->table_size);
    case TC_LISTING_HEADING:
        e->listing.after = TC_SEES(c, "[DecideSlotAddress] Update after");
        return true;
    case TC_SLOT_LISTING: return whole && parse_slot_listing(c, &e->listing);
    case TC_PROGRAM:
        if (message->ending == TC_COUNTED || memcmp(c->end - 2, "}.", 2) != 0) return false;
        e->items = tc_keep_text(chunk, (tc_cursor){c->at + strlen("[DEVICE] "), c->end - 1});
        return true;
    default: return true;
    }
}

void tc_parse_message(tc_chunk *chunk, tc_event_kind kind, tc_message message) {
    tc_trim_end(&message.text);
    switch (kind) {
    case TC_UNUSED: return;
    case TC_SNAPSHOT: tc_parse_snapshot(chunk, message); return;
    case TC_FLAT_SNAPSHOT: tc_parse_flat_snapshot(chunk, message); return;
    case TC_GRAPH: tc_parse_graph(chunk, message); return;
    default: break;
    }
    tc_event event = tc_event_of(kind, &message);
    if (parse_short(chunk, &message, &event))
        tc_emit(chunk, &event);
    else
        tc_emit_unfinished(chunk, &message, TC_LOSS_CUT_RECORDS);
}
