/* Every log record that is read, a row each. records.c includes this once for each use.
 *
 *   PLAIN_ROW(table, role, parts...)    adds a row to that table, and needs no other code
 *   RECORD(kind, role, parts...)        is handed to launch.c, which acts on its kind
 *   LONG_RECORD(kind, role, host_lines, parse_rest, parts...)    can go on beyond its parts
 *   IGNORED(parts...)                   is of no use, though a later row would take it
 *   UNKNOWN(parts...)                   is a family, whose other members are counted as loss
 *
 * spelling.h says what each part reads. The first must be at least four bytes of text.
 * A message belongs to the first row whose key it reaches, so a row with a longer key stands before
 * one whose key begins it. The spellings of one kind stand together, and are tried in turn. */
// clang-format off

#define ARGUMENT INT(row.arguments.slot), TEXT(" = "), HEX(row.arguments.address), TEXT(".")
#define POOL(name, words)                                                                          \
    KEY("#trace: #CtrlEvent{_,Workspace" words "{"), SET(row.workspace.pool, TC_POOL_##name)
#define RANGE                                                                                      \
    TEXT("range{0x"), HEX_UP_TO(INT64_MAX, row.workspace.base), TEXT(",0x"), HEX(address),         \
    TEXT(",0x"), HEX_UP_TO(INT64_MAX, row.workspace.size), TEXT("}}}")
#define ENDING(words, name)                                                                        \
    KEY("[Stitch Finish] " words), SET(row.task_endings.cause, TC_CAUSE_##name), THEN(forget_limits)
#define LIMITS                                                                                     \
    SKIP_TO("(limit="), INT(row.task_endings.function_limit),                                      \
    SKIP_TO("#callop="), INT(row.task_endings.operations),                                         \
    SKIP_TO("(limit="), INT(row.task_endings.operation_limit), TEXT(")")
#define SLOT_NUMBER KEY("[DecideSlotAddress]   Slot ["), BLANKS, INT(row.slot_listings.slot)
#define SLOT_FLAGS                                                                                 \
    FLAG(row.slot_listings.output, " <output>"), FLAG(row.slot_listings.assemble, " <assemble>"),  \
    SET(row.slot_listings.mask, -1), SET(row.slot_listings.partial, -1),                           \
    SET(row.slot_listings.stitch_dup_idx, -1), UNCUT, MAY_END,                                     \
    TEXT(" | mask=0x"), HEX_UP_TO(UINT32_MAX, row.slot_listings.mask),                             \
    TEXT(" partial="), UP_TO(1, row.slot_listings.partial),                                        \
    TEXT(" stitchDupIdx="), SIGNED(row.slot_listings.stitch_dup_idx)

RECORD(TC_CACHE, TC_ANY_THREAD,
    KEY("ControlFlowCache: deviceTaskCount="), INT(row.caches.tasks),
    TEXT(", firstInit="), UP_TO(1, row.caches.first_init), TEXT("."))
RECORD(TC_LAUNCH_BEGINS, TC_CONTROL, KEY("start control flow."), THEN(note_time))
RECORD(TC_LAUNCH_ENDS, TC_CONTROL, KEY("end control flow."))
PLAIN_ROW(arguments, TC_CONTROL,
    TEXT("Param "), INT(row.arguments.index), KEY(" Input Slot "), ARGUMENT)
PLAIN_ROW(arguments, TC_CONTROL,
    TEXT("Param "), INT(row.arguments.index), KEY(" Output Slot "), ARGUMENT,
    SET(row.arguments.output, true))
PLAIN_ROW(workspace, TC_CONTROL, POOL(ALL, ""), RANGE)
PLAIN_ROW(workspace, TC_CONTROL, POOL(SPILL, "Spill"), SKIP_TO("},"), ANY_INT, TEXT(","), RANGE)
PLAIN_ROW(workspace, TC_CONTROL, POOL(CROSS_TASK_OUTCASTS, "CrossDeviceTaskOutcast"), RANGE)
PLAIN_ROW(workspace, TC_CONTROL, POOL(INNER_TENSORS, "InnerTensor"), RANGE)
PLAIN_ROW(workspace, TC_CONTROL, POOL(IN_TASK_OUTCASTS, "InDeviceTaskOutcast"), RANGE)
PLAIN_ROW(workspace, TC_CONTROL, POOL(GENERAL_METADATA, "MetadataGeneral"), RANGE)
PLAIN_ROW(workspace, TC_CONTROL, POOL(STITCH_METADATA, "MetadataStitch"), RANGE)
PLAIN_ROW(returns, TC_ANY_THREAD,
    KEY("Ctrl leave ret="), SIGNED(row.returns.ret), UNCUT, SET(row.returns.scheduler, -1))
PLAIN_ROW(returns, TC_SCHEDULER,
    KEY("SchedThreadLeave idx="), INT(row.returns.scheduler),
    TEXT(" ret="), SIGNED(row.returns.ret), UNCUT)

RECORD(TC_FUNCTION_ALLOCATED, TC_STITCHER,
    KEY("Slloc one func "), INT(row.texts.key), TEXT(" "), ANY_POINTER, TEXT(" "), KEEP_UNTIL("."))

RECORD(TC_EXECUTION, TC_SCHEDULER,
    TEXT("#trace: #LEvent{LUid{"), INT(place.task), TEXT(","), FUNC(row.executions.func), TEXT(","),
    INT(row.executions.key), TEXT(","), UP_TO(TC_OLD_MAX_OP, row.executions.op), TEXT(","),
    INT(row.executions.leaf), TEXT("},LAct"), ONE_OF(row.executions.finished, 0, "Start", "Finish"),
    KEY("{"), INT(row.executions.core), TEXT("}}"), THEN(note_start_time))
RECORD(TC_LANE, TC_SCHEDULER,
    KEY("Parallel ctx enque device task "), INT(place.task), TEXT(", forid="), INT(row.lanes.loop),
    TEXT(", iterid="), INT(row.lanes.iteration), TEXT(", wsid="), INT(row.lanes.workspace),
    TEXT("."))

/* The task and the function of these two can be stale. */
LONG_RECORD(TC_EXPRESSIONS, TC_STITCHER, TC_ONE_LINE, parse_expressions,
    TEXT("#trace: #REvent{RUid{"), ANY_SIGNED, TEXT(","), ANY_SIGNED, TEXT(","), ANY_INT,
    KEY("},expr{"), TEXT("["))
RECORD(TC_FUNCTION_NAMED, TC_STITCHER,
    TEXT("#trace: #REvent{RUid{"), ANY_SIGNED, TEXT(","), ANY_SIGNED, TEXT(","), INT(row.texts.key),
    KEY("},RActDup{name{"), TEXT("\""), KEEP_UNTIL("\"}}}"))
RECORD(TC_CAST, TC_STITCHER,
    KEY("get incast "), INT(row.casts.index), TEXT(", from slot "), SIGNED(row.casts.slot),
    TEXT(" address &&"), SIGNED(row.casts.buffer), TEXT("."))
RECORD(TC_CAST, TC_STITCHER,
    KEY("get outcast "), INT(row.casts.index), TEXT(" slot "), SIGNED(row.casts.slot),
    TEXT("/"), SIGNED(word), TEXT(" address &&"), SIGNED(row.casts.buffer), TEXT("."),
    SET(row.casts.outcast, true), THEN(choose_outcast_slot))
RECORD(TC_FUNCTION_BEGINS, TC_STITCHER,
    TEXT("#trace: #DEvent{DUid{"), INT(place.task), KEY("},DActStitchStart{"), TEXT("RUid{"),
    INT(word), TEXT(","), FUNC(row.functions.func), TEXT(","), INT(row.functions.key),
    TEXT("}}}"), THEN(names_one_task))
RECORD(TC_TASK_SUBMITTED, TC_STITCHER,
    TEXT("#trace: #DEvent{DUid{"), INT(place.task), KEY("},DActSubmit{"),
    UP_TO(TC_OLD_MAX_FUNC + 1, row.tasks.functions), TEXT("}}"))
RECORD(TC_TASK_BUILT, TC_STITCHER, KEY("Finish build a new device task"))
RECORD(TC_TASK_NUMBERED, TC_STITCHER,
    TEXT("taskId="), UP_TO(INT32_MAX - 1, place.task), KEY(", devTask="))
RECORD(TC_TASK_SIZED, TC_STITCHER,
    KEY("devtask { coreFunctionCnt="), INT(row.device_tasks.operations), TEXT(","))

RECORD(TC_TASK_ENDING, TC_STITCHER,
    ENDING("Stitch Limit Exceeded.", STITCH_LIMIT),
    SKIP_TO("rootCount="), INT(row.task_endings.functions), LIMITS)
RECORD(TC_TASK_ENDING, TC_STITCHER,
    ENDING("Stitch Limit Exceeded.", STITCH_LIMIT),
    SKIP_TO("#task="), INT(row.task_endings.functions), LIMITS)
RECORD(TC_TASK_ENDING, TC_STITCHER, ENDING("Stitch Limit Exceeded.", STITCH_LIMIT))
RECORD(TC_TASK_ENDING, TC_STITCHER, ENDING("Memory Limit Exceeded", MEMORY_LIMIT))
RECORD(TC_TASK_ENDING, TC_STITCHER, ENDING("AICore Free", CORES_IDLE))
RECORD(TC_TASK_ENDING, TC_STITCHER, ENDING("Stop recording", RECORDING_STOPPED))
RECORD(TC_TASK_ENDING, TC_STITCHER,
    ENDING("Finish Signal or Barrier.", OTHER_SIGNAL), TEXT(" rootKey="), UNSIGNED(word), TEXT("."),
    THEN(name_signal))
RECORD(TC_TASK_ENDING, TC_STITCHER, ENDING("Finish Signal or Barrier.", OTHER_SIGNAL))
RECORD(TC_TASK_ENDING, TC_STITCHER, KEY("[Stitch Finish] "), NO_SUCH_WORDING)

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
/* The revision "mid" leaves out the producer's function. */
RECORD(TC_EDGE, TC_STITCHER,
    KEY("DeviceStitchContext::HandleOneStitch "), ANY_POINTER, TEXT(" stitchlist "), ANY_POINTER,
    TEXT(" opindex "), UP_TO(TC_OLD_MAX_OP, row.edges.src_op), SET(row.edges.src_func, -1),
    TEXT(" -> ["), OP_ID(row.edges.dst_func, row.edges.dst_op), TEXT("]"))
RECORD(TC_EDGE_KIND, TC_STITCHER,
    KEY("[Stitch] slot:"), SIGNED(row.edges.stitch_slot), TEXT(" kind:"),
    ONE_OF(row.edges.kind, TC_KIND_DEFAULT, "default", "partial", "fullCover", "reuse"),
    TEXT(" dupIdx:"), INT(row.edges.dst_func), TEXT(" funcKey:"), ANY_SIGNED,
    TEXT(",op:"), INT(row.edges.src_op), TEXT(" -> funcKey:"), ANY_SIGNED,
    TEXT(",op:"), INT(row.edges.dst_op), UNCUT)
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
    TEXT("[DEVICE] "), KEY_AHEAD("DevProgram"), THEN(is_whole_program), KEEP_UNTIL("."))

IGNORED(KEY("CellMatchFillIncastOutcast"))
UNKNOWN(KEY("CellMatch"))
UNKNOWN(KEY("DeviceStitchContext::HandleOne"))
UNKNOWN(KEY("Stitch dep"))
UNKNOWN(KEY("Added op"))
UNKNOWN(KEY("Duplicate stitch"))
UNKNOWN(TEXT("[UpdateSlots]"), SKIP_TO("CellMatch"), KEY(""))

/* A table that was pasted without any heading. It must stay the last row. */
LONG_RECORD(TC_SNAPSHOT, TC_CONTROL, TC_CELLS_UNTIL_STOP, tc_parse_snapshot,
    KEY_AHEAD("cell[0]: meta="), SET(row.snapshots.slot, -1))
