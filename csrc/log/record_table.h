/* Every log record that is read, a row each. records.c includes this once for each use.
 *
 *   PLAIN_ROW(table, role, parts...)    adds a row to that table, and needs no other code
 *   RECORD(kind, role, parts...)        is handed to launch.c, which acts on its kind
 *   LONG_RECORD(kind, role, host_lines, parse_rest, parts...)    can go on beyond its parts
 *
 * spelling.h says what each part reads. The first must be at least four bytes of text.
 * A message belongs to the first row whose key it reaches, so a row with a longer key stands before
 * one whose key begins it. The spellings of one kind stand together, and are tried in turn. */
// clang-format off

#define SLOT_NUMBER KEY("[DecideSlotAddress]   Slot ["), BLANKS, INT(row.slot_listings.slot)
#define SLOT_FLAGS                                                                                 \
    FLAG(row.slot_listings.output, " <output>"), FLAG(row.slot_listings.assemble, " <assemble>"),  \
    SET(row.slot_listings.mask, -1), SET(row.slot_listings.partial, -1),                           \
    SET(row.slot_listings.stitch_dup_idx, -1), UNCUT, MAY_END,                                     \
    TEXT(" | mask=0x"), HEX_UP_TO(UINT32_MAX, row.slot_listings.mask),                             \
    TEXT(" partial="), UP_TO(1, row.slot_listings.partial),                                        \
    TEXT(" stitchDupIdx="), SIGNED(row.slot_listings.stitch_dup_idx)

RECORD(TC_LAUNCH_BEGINS, TC_CONTROL, KEY("start control flow."), THEN(note_time))
RECORD(TC_LAUNCH_ENDS, TC_CONTROL, KEY("end control flow."))

/* Its task and function can be stale. */
RECORD(TC_FUNCTION_NAMED, TC_STITCHER,
    TEXT("#trace: #REvent{RUid{"), ANY_INT, TEXT(","), ANY_INT, TEXT(","), INT(row.texts.key),
    KEY("},RActDup{name{"), TEXT("\""), KEEP_UNTIL("\"}}}"))
RECORD(TC_FUNCTION_BEGINS, TC_STITCHER,
    TEXT("#trace: #DEvent{DUid{"), INT(place.task), KEY("},DActStitchStart{"), TEXT("RUid{"),
    INT(word), TEXT(","), FUNC(row.functions.func), TEXT(","), INT(row.functions.key),
    TEXT("}}}"), THEN(names_one_task))
RECORD(TC_TASK_SUBMITTED, TC_STITCHER,
    TEXT("#trace: #DEvent{DUid{"), INT(place.task), KEY("},DActSubmit{"),
    UP_TO(TC_OLD_MAX_FUNC + 1, row.tasks.functions), TEXT("}}"))

RECORD(TC_OUTCOME, TC_STITCHER,
    TEXT("CellMatchStitchHandle: cell["), CELL(row.lookups.cell), KEY("] "),
    ONE_OF(row.lookups.outcome, TC_OUTCOME_UNTOUCHED, "early return, curActiveOpType=NONE",
           "early return, storedTagId=", "mutex op,", "prev mutex,"))
RECORD(TC_OUTCOME, TC_STITCHER,
    TEXT("CellMatchStitchHandle: cell["), CELL(row.lookups.cell), KEY("] "), UNCUT)
RECORD(TC_LOOKUP, TC_STITCHER,
    KEY("CellMatchStitchHandle: cell["), CELL(row.lookups.cell),
    TEXT("], cellMatchTableData=0x"), HEX(address),
    TEXT(", myOpType="), UNSIGNED(row.lookups.type), TEXT(", mytagId="), HEX(row.lookups.tag),
    TEXT(", slotIdx="), INT(row.lookups.slot), TEXT(", myTaskid="), HEX(word), END, UNCUT,
    THEN(split_task_id))

RECORD(TC_EDGE, TC_STITCHER,
    KEY("DeviceStitchContext::HandleOneStitch "), ANY_POINTER, TEXT(" stitchlist "),
    ANY_POINTER, TEXT(" ["), OP_ID(row.edges.src_func, row.edges.src_op),
    TEXT("] -> ["), OP_ID(row.edges.dst_func, row.edges.dst_op), TEXT("]"))
RECORD(TC_EDGE_DUPLICATE, TC_STITCHER, KEY("Duplicate stitch ignore."))
RECORD(TC_EDGE_SOURCE, TC_STITCHER,
    KEY("Stitch dependency: ("), OP_ID(row.edges.src_func, row.edges.src_op),
    TEXT(") -> ("), OP_ID(row.edges.dst_func, row.edges.dst_op),
    TEXT("), cellopType="), ANY_INT, TEXT(", cellopCount="), ANY_INT,
    TEXT(", slotIdx="), INT(row.edges.slot), TEXT(","))

RECORD(TC_FILL_ADDRESS, TC_STITCHER,
    KEY("CellMatchHandleFillEnhanceExec: cell["), CELL(row.fills.cell),
    TEXT("], cellMatchTableData=0x"), HEX(address), UNCUT)
RECORD(TC_FILL, TC_STITCHER,
    KEY("Added opId to cell["), CELL(row.fills.cell), TEXT("]: taskId=0x"), HEX(word),
    TEXT(" (Tagid="), HEX(row.fills.tag), TEXT(", funcIdx="), FUNC(row.fills.func),
    TEXT(", opIdx="), INT(row.fills.op), TEXT("), index="), UNSIGNED(row.fills.index),
    TEXT(", opType="), UNSIGNED(row.fills.type), END, THEN(fill_agrees_with_its_word))
RECORD(TC_FAILED_FILL, TC_STITCHER,
    KEY("Op count not enough for cell["), CELL(row.failed_fills.cell),
    TEXT("], opType="), UNSIGNED(row.failed_fills.type),
    TEXT(", newCount="), INT(row.failed_fills.count),
    TEXT(", maxCount="), INT(row.failed_fills.capacity), UNCUT,
    SET(row.failed_fills.code, TC_LIST_FULL))
RECORD(TC_FAILED_FILL, TC_STITCHER,
    TEXT("Op type "), UNSIGNED(row.failed_fills.type), KEY(" not supported in cell["),
    CELL(row.failed_fills.cell), TEXT("], maxCount="), INT(row.failed_fills.capacity), UNCUT,
    SET(row.failed_fills.code, TC_NO_LIST), SET(row.failed_fills.count, 1))

LONG_RECORD(TC_FLAT_SNAPSHOT, TC_CONTROL, TC_ONE_LINE, tc_parse_flat_snapshot,
    KEY("[UpdateSlots] slot "), INT(row.flat_snapshots.slot), TEXT("  CellMatchFull="),
    SET(row.flat_snapshots.full_cover, true))
LONG_RECORD(TC_FLAT_SNAPSHOT, TC_CONTROL, TC_ONE_LINE, tc_parse_flat_snapshot,
    TEXT("[UpdateSlots]  slot "), INT(row.flat_snapshots.slot), KEY(" CellMatchPartial="))
LONG_RECORD(TC_SNAPSHOT, TC_CONTROL, TC_CELLS_UNTIL_STOP, tc_parse_snapshot,
    KEY("[UpdateSlots]  slot "), INT(row.snapshots.slot),
    TEXT(", cellMatchTagId="), HEX(row.snapshots.tag), TEXT(", ret=0x"), HEX(row.snapshots.ret),
    SKIP_TO("CellMatchPartial="))
LONG_RECORD(TC_SNAPSHOT, TC_CONTROL, TC_CELLS_UNTIL_BLANK, tc_parse_snapshot,
    KEY("[UpdateSlots]  incast slot "), INT(row.snapshots.slot),
    TEXT("  cellMatchTagId="), HEX(row.snapshots.tag), TEXT(", ret=0x"), HEX(row.snapshots.ret),
    SKIP_TO("CellMatchPartial="), SET(row.snapshots.incast, true))

/* The second is of a function without operations. */
LONG_RECORD(TC_GRAPH, TC_CONTROL, TC_GRAPH_LINES, tc_parse_graph,
    TEXT("func "), FUNC(row.graphs.func), KEY_AHEAD(" [0] #"))
LONG_RECORD(TC_GRAPH, TC_CONTROL, TC_GRAPH_LINES, tc_parse_graph,
    TEXT("func "), FUNC(row.graphs.func), KEY_AHEAD("  #funcKey"))

RECORD(TC_TABLE_SIZE, TC_CONTROL,
    KEY("[PartialUpdateStitch] enter "), TEXT("slotIdx="), INT(row.table_sizes.slot),
    SKIP_TO("tableSize="), INT(row.table_sizes.words), TEXT(" "))
RECORD(TC_LISTING_HEADING, TC_CONTROL,
    KEY("[DecideSlotAddress] Update "), FLAG(row.slot_listings.after, "after"))
RECORD(TC_SLOT_LISTING, TC_CONTROL,
    SLOT_NUMBER, TEXT("]: &0x"), HEX(row.slot_listings.address), TEXT(", "),
    ONE_OF(row.slot_listings.property, 0, "EXTERNAL", "DEVTASK_INNER_OUTCAST",
           "BOUNDARY_OUTCAST"),
    SLOT_FLAGS)
RECORD(TC_SLOT_LISTING, TC_CONTROL,
    SLOT_NUMBER, TEXT("]: <no tensor>"), SET(row.slot_listings.property, -1),
    SLOT_FLAGS)
LONG_RECORD(TC_PROGRAM, TC_CONTROL, TC_NEVER_WHOLE, NULL,
    TEXT("[DEVICE] "), KEY_AHEAD("DevProgram"), THEN(is_whole_program), KEEP_UNTIL("."),
    SET(row.texts.key, -1))

/* A table that was pasted without any heading. It must stay the last row. */
LONG_RECORD(TC_SNAPSHOT, TC_CONTROL, TC_CELLS_UNTIL_STOP, tc_parse_snapshot,
    KEY_AHEAD("cell[0]: meta="), SET(row.snapshots.slot, -1))
