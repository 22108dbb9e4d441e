#include "log/records.h"
#include "log/graphs.h"
#include "log/snapshots.h"

/* The words in which rows are spelled. spelling.h says what each part reads. */
#define PART(type_, ...)                                                                           \
    { .type = TC_PART_##type_, __VA_ARGS__ }
#define LITERAL(literal) .text = literal, .size = sizeof(literal) - 1
#define FIELD(field) .offset = offsetof(tc_event, field), .width = sizeof((tc_event *)0)->field
#define ALL_BITS(field) (UINT64_MAX >> (64 - 8 * sizeof((tc_event *)0)->field))

#define TEXT(literal) PART(TEXT, LITERAL(literal))
#define KEY(literal) PART(KEY, LITERAL(literal))
#define KEY_AHEAD(literal) PART(KEY_AHEAD, LITERAL(literal))
#define SKIP_TO(literal) PART(SKIP_TO, LITERAL(literal))
#define KEEP_UNTIL(literal) PART(KEEP_UNTIL, LITERAL(literal))
#define UP_TO(max, field) PART(DECIMAL, FIELD(field), .value = max)
#define INT(field) UP_TO(ALL_BITS(field) / 2, field)
#define UNSIGNED(field) UP_TO(ALL_BITS(field), field)
#define SIGNED(field) PART(SIGNED, FIELD(field), .value = ALL_BITS(field) / 2)
#define HEX_UP_TO(max, field) PART(HEX, FIELD(field), .value = max)
#define HEX(field) HEX_UP_TO(ALL_BITS(field), field)
#define CELL(field) UP_TO(TC_MAX_CELLS - 1, field)
#define FUNC(field) UP_TO(TC_OLD_MAX_FUNC, field)
#define OP_ID(func, op) FUNC(func), TEXT("!"), UP_TO(TC_OLD_MAX_OP, op)
#define SET(field, to) PART(SET, FIELD(field), .value = (uint64_t)(to))
#define FLAG(field, literal) PART(FLAG, FIELD(field), LITERAL(literal))
#define ONE_OF(field, first, ...)                                                                  \
    PART(ONE_OF, FIELD(field), .value = first, .choices = (const char *const[]){__VA_ARGS__, NULL})
#define THEN(function) PART(THEN, .then = function)
#define ANY_INT PART(DECIMAL, .value = INT32_MAX)
#define ANY_POINTER                                                                                \
    { .type = TC_PART_POINTER }
#define BLANKS                                                                                     \
    { .type = TC_PART_BLANKS }
#define UNCUT                                                                                      \
    { .type = TC_PART_UNCUT }
#define END                                                                                        \
    { .type = TC_PART_END }
#define MAY_END                                                                                    \
    { .type = TC_PART_MAY_END }
#define SPELLED(...)                                                                               \
    .spelling = (const tc_part[]) {                                                                \
        __VA_ARGS__, {                                                                             \
            .type = TC_PART_DONE                                                                   \
        }                                                                                          \
    }

static bool note_time(tc_event *e, const tc_message *message) {
    e->row.launches.time = message->time;
    return true;
}

static bool names_one_task(tc_event *e, const tc_message *message) {
    (void)message;
    return e->word == (uint64_t)e->place.task;
}

static bool split_task_id(tc_event *e, const tc_message *message) {
    (void)message;
    e->row.lookups.func = e->word >> TC_OP_BITS & TC_MAX_FUNC;
    e->row.lookups.op = e->word & TC_MAX_OP;
    return true;
}

static bool fill_agrees_with_its_word(tc_event *e, const tc_message *message) {
    (void)message;
    const tc_fills_row *fill = &e->row.fills;
    return e->word >> 32 == fill->tag && (int32_t)(e->word & TC_MAX_OP) == fill->op &&
           (int32_t)(e->word >> TC_OP_BITS & TC_MAX_FUNC) == fill->func;
}

static bool is_whole_program(tc_event *e, const tc_message *message) {
    (void)e;
    /* This looks back from the end, so it can reach into the heading but not before it. */
    return message->ending != TC_COUNTED && message->text.end[-2] == '}';
}

// clang-format off
#define SLOT_LISTING(...) SPELLED(                                                                 \
    KEY("[DecideSlotAddress]   Slot ["), BLANKS, INT(row.slot_listings.slot), __VA_ARGS__,         \
    FLAG(row.slot_listings.output, " <output>"), FLAG(row.slot_listings.assemble, " <assemble>"),  \
    SET(row.slot_listings.mask, -1), SET(row.slot_listings.partial, -1),                           \
    SET(row.slot_listings.stitch_dup_idx, -1), UNCUT, MAY_END,                                     \
    TEXT(" | mask=0x"), HEX_UP_TO(UINT32_MAX, row.slot_listings.mask),                             \
    TEXT(" partial="), UP_TO(1, row.slot_listings.partial),                                        \
    TEXT(" stitchDupIdx="), SIGNED(row.slot_listings.stitch_dup_idx))

/* A message belongs to the first row whose key it reaches, so a row with a longer key stands
 * before one whose key begins it. The spellings of one kind stand together. */
static const tc_record records[] = {
    {TC_LAUNCH_BEGINS, TC_CONTROL, SPELLED(KEY("start control flow."), THEN(note_time))},
    {TC_LAUNCH_ENDS, TC_CONTROL, SPELLED(KEY("end control flow."))},

    /* Its task and function can be stale. */
    {TC_FUNCTION_NAMED, TC_STITCHER, SPELLED(
        TEXT("#trace: #REvent{RUid{"), ANY_INT, TEXT(","), ANY_INT, TEXT(","), INT(row.texts.key),
        KEY("},RActDup{name{"), TEXT("\""), KEEP_UNTIL("\"}}}"))},
    {TC_FUNCTION_BEGINS, TC_STITCHER, SPELLED(
        TEXT("#trace: #DEvent{DUid{"), INT(place.task), KEY("},DActStitchStart{"), TEXT("RUid{"),
        INT(word), TEXT(","), FUNC(row.functions.func), TEXT(","), INT(row.functions.key),
        TEXT("}}}"), THEN(names_one_task))},
    {TC_TASK_SUBMITTED, TC_STITCHER, SPELLED(
        TEXT("#trace: #DEvent{DUid{"), INT(place.task), KEY("},DActSubmit{"),
        UP_TO(TC_OLD_MAX_FUNC + 1, row.tasks.functions), TEXT("}}"))},

    {TC_OUTCOME, TC_STITCHER, SPELLED(
        TEXT("CellMatchStitchHandle: cell["), CELL(row.lookups.cell), KEY("] "),
        ONE_OF(row.lookups.outcome, TC_OUTCOME_UNTOUCHED, "early return, curActiveOpType=NONE",
               "early return, storedTagId=", "mutex op,", "prev mutex,"))},
    {TC_OUTCOME, TC_STITCHER, SPELLED(
        TEXT("CellMatchStitchHandle: cell["), CELL(row.lookups.cell), KEY("] "), UNCUT)},
    {TC_LOOKUP, TC_STITCHER, SPELLED(
        KEY("CellMatchStitchHandle: cell["), CELL(row.lookups.cell),
        TEXT("], cellMatchTableData=0x"), HEX(address),
        TEXT(", myOpType="), UNSIGNED(row.lookups.type), TEXT(", mytagId="), HEX(row.lookups.tag),
        TEXT(", slotIdx="), INT(row.lookups.slot), TEXT(", myTaskid="), HEX(word), END, UNCUT,
        THEN(split_task_id))},

    {TC_EDGE, TC_STITCHER, SPELLED(
        KEY("DeviceStitchContext::HandleOneStitch "), ANY_POINTER, TEXT(" stitchlist "),
        ANY_POINTER, TEXT(" ["), OP_ID(row.edges.src_func, row.edges.src_op),
        TEXT("] -> ["), OP_ID(row.edges.dst_func, row.edges.dst_op), TEXT("]"))},
    {TC_EDGE_DUPLICATE, TC_STITCHER, SPELLED(KEY("Duplicate stitch ignore."))},
    {TC_EDGE_SOURCE, TC_STITCHER, SPELLED(
        KEY("Stitch dependency: ("), OP_ID(row.edges.src_func, row.edges.src_op),
        TEXT(") -> ("), OP_ID(row.edges.dst_func, row.edges.dst_op),
        TEXT("), cellopType="), ANY_INT, TEXT(", cellopCount="), ANY_INT,
        TEXT(", slotIdx="), INT(row.edges.slot), TEXT(","))},

    {TC_FILL_ADDRESS, TC_STITCHER, SPELLED(
        KEY("CellMatchHandleFillEnhanceExec: cell["), CELL(row.fills.cell),
        TEXT("], cellMatchTableData=0x"), HEX(address), UNCUT)},
    {TC_FILL, TC_STITCHER, SPELLED(
        KEY("Added opId to cell["), CELL(row.fills.cell), TEXT("]: taskId=0x"), HEX(word),
        TEXT(" (Tagid="), HEX(row.fills.tag), TEXT(", funcIdx="), FUNC(row.fills.func),
        TEXT(", opIdx="), INT(row.fills.op), TEXT("), index="), UNSIGNED(row.fills.index),
        TEXT(", opType="), UNSIGNED(row.fills.type), END, THEN(fill_agrees_with_its_word))},
    {TC_FAILED_FILL, TC_STITCHER, SPELLED(
        KEY("Op count not enough for cell["), CELL(row.failed_fills.cell),
        TEXT("], opType="), UNSIGNED(row.failed_fills.type),
        TEXT(", newCount="), INT(row.failed_fills.count),
        TEXT(", maxCount="), INT(row.failed_fills.capacity), UNCUT,
        SET(row.failed_fills.code, TC_LIST_FULL))},
    {TC_FAILED_FILL, TC_STITCHER, SPELLED(
        TEXT("Op type "), UNSIGNED(row.failed_fills.type), KEY(" not supported in cell["),
        CELL(row.failed_fills.cell), TEXT("], maxCount="), INT(row.failed_fills.capacity), UNCUT,
        SET(row.failed_fills.code, TC_NO_LIST), SET(row.failed_fills.count, 1))},

    {TC_FLAT_SNAPSHOT, TC_CONTROL, .parse_rest = tc_parse_flat_snapshot, SPELLED(
        KEY("[UpdateSlots] slot "), INT(row.flat_snapshots.slot), TEXT("  CellMatchFull="),
        SET(row.flat_snapshots.full_cover, true))},
    {TC_FLAT_SNAPSHOT, TC_CONTROL, .parse_rest = tc_parse_flat_snapshot, SPELLED(
        TEXT("[UpdateSlots]  slot "), INT(row.flat_snapshots.slot), KEY(" CellMatchPartial="))},
    {TC_SNAPSHOT, TC_CONTROL, .parse_rest = tc_parse_snapshot, .host_lines = TC_CELLS_UNTIL_STOP,
     SPELLED(
        KEY("[UpdateSlots]  slot "), INT(row.snapshots.slot),
        TEXT(", cellMatchTagId="), HEX(row.snapshots.tag), TEXT(", ret=0x"), HEX(row.snapshots.ret),
        SKIP_TO("CellMatchPartial="))},
    {TC_SNAPSHOT, TC_CONTROL, .parse_rest = tc_parse_snapshot, .host_lines = TC_CELLS_UNTIL_BLANK,
     SPELLED(
        KEY("[UpdateSlots]  incast slot "), INT(row.snapshots.slot),
        TEXT("  cellMatchTagId="), HEX(row.snapshots.tag), TEXT(", ret=0x"), HEX(row.snapshots.ret),
        SKIP_TO("CellMatchPartial="), SET(row.snapshots.incast, true))},

    /* The second is of a function without operations. */
    {TC_GRAPH, TC_CONTROL, .parse_rest = tc_parse_graph, .host_lines = TC_GRAPH_LINES, SPELLED(
        TEXT("func "), FUNC(row.graphs.func), KEY_AHEAD(" [0] #"))},
    {TC_GRAPH, TC_CONTROL, .parse_rest = tc_parse_graph, .host_lines = TC_GRAPH_LINES, SPELLED(
        TEXT("func "), FUNC(row.graphs.func), KEY_AHEAD("  #funcKey"))},

    {TC_TABLE_SIZE, TC_CONTROL, SPELLED(
        KEY("[PartialUpdateStitch] enter "), TEXT("slotIdx="), INT(row.table_sizes.slot),
        SKIP_TO("tableSize="), INT(row.table_sizes.words), TEXT(" "))},
    {TC_LISTING_HEADING, TC_CONTROL, SPELLED(
        KEY("[DecideSlotAddress] Update "), FLAG(row.slot_listings.after, "after"))},
    {TC_SLOT_LISTING, TC_CONTROL, SLOT_LISTING(
        TEXT("]: &0x"), HEX(row.slot_listings.address), TEXT(", "),
        ONE_OF(row.slot_listings.property, 0, "EXTERNAL", "DEVTASK_INNER_OUTCAST",
               "BOUNDARY_OUTCAST"))},
    {TC_SLOT_LISTING, TC_CONTROL, SLOT_LISTING(
        TEXT("]: <no tensor>"), SET(row.slot_listings.property, -1))},
    {TC_PROGRAM, TC_CONTROL, .host_lines = TC_NEVER_WHOLE, SPELLED(
        TEXT("[DEVICE] "), KEY_AHEAD("DevProgram"), THEN(is_whole_program), KEEP_UNTIL("."),
        SET(row.texts.key, -1))},

    {.spelling = NULL},
};

static const tc_record pasted_table[] = {
    {TC_SNAPSHOT, TC_CONTROL, .parse_rest = tc_parse_snapshot, .host_lines = TC_CELLS_UNTIL_STOP,
     SPELLED(KEY_AHEAD("cell[0]: meta="), SET(row.snapshots.slot, -1))},
    {.spelling = NULL},
};
// clang-format on

enum { N_RECORDS = sizeof records / sizeof *records - 1 };
_Static_assert((int)N_RECORDS <= TC_MAX_RECORDS, "the index numbers rows with bytes");
_Static_assert(sizeof(tc_event) <= UINT8_MAX, "a part's offset is a byte");

void tc_index_records(tc_record_index *index) {
    memset(index, 0, sizeof *index);
    for (uint8_t row = N_RECORDS; row > 0; row--) {
        uint8_t *first = &index->first[tc_start_hash(records[row - 1].spelling->text)];
        index->next[row] = *first;
        *first = row;
    }
}

const tc_record *tc_recognise(const tc_record_index *index, tc_cursor text) {
    if (tc_left(&text) < 4) return NULL;
    for (uint8_t row = index->first[tc_start_hash(text.at)]; row; row = index->next[row])
        if (tc_reaches_key(records[row - 1].spelling, text)) return &records[row - 1];
    return NULL;
}

const tc_record *tc_recognise_pasted(tc_cursor text) {
    return tc_reaches_key(pasted_table->spelling, text) ? pasted_table : NULL;
}

static bool is_same_kind(const tc_record *a, const tc_record *b) {
    return a->spelling && a->kind == b->kind && a->table == b->table;
}

void tc_parse_record(tc_chunk *chunk, const tc_record *first, tc_message message) {
    tc_trim_end(&message.text);
    for (const tc_record *row = first; is_same_kind(row, first); row++) {
        tc_message rest = message;
        tc_event event = tc_event_of(row->kind, &message);
        event.role = (uint8_t)row->role;
        event.table = (uint8_t)row->table;
        if (!tc_read_parts(row->spelling, &rest, &event, chunk)) continue;
        if (row->parse_rest)
            row->parse_rest(chunk, &event, &rest);
        else
            tc_emit(chunk, &event);
        return;
    }
    tc_emit_unfinished(chunk, &message, TC_LOSS_CUT_RECORDS);
}
