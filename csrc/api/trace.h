/* Trace logs, decoded in two passes.
 *
 * A scanner turns any stretch of a log into a chunk of events. It needs nothing from the text
 * before, so many run at once. One merger per stream then takes the chunks in order, and adds
 * what depends on the past: launches, tasks, the slots of fills, and messages that span chunks.
 * It hands its rows over, so that any thread can copy them into columns. */
#pragma once
#include "rows.h"
#include "table.h"

typedef struct tc_chunk tc_chunk;
typedef struct tc_scanner tc_scanner;
typedef struct tc_merger tc_merger;
typedef struct tc_handover tc_handover;

tc_chunk *tc_chunk_new(void);
void tc_chunk_free(tc_chunk *chunk);
/* Empties a chunk, and keeps its memory for the next scan. */
void tc_chunk_clear(tc_chunk *chunk);

/* With `mid_file`, the text starts inside a line, and is skipped up to the next record. */
tc_scanner *tc_scanner_new(bool mid_file);
void tc_scanner_free(tc_scanner *scanner);
/* Scans the next bytes, which it may overwrite, and returns whether it wants more. */
bool tc_scanner_feed(tc_scanner *scanner, char *text, size_t size, tc_chunk *chunk);
/* Leaves the records that begin from here on to the scanner of the next stretch.
 * Returns whether it wants more bytes, to end those that it has begun. */
bool tc_scanner_hand_over(tc_scanner *scanner);
/* Call when the file has ended, or when the scanner wants no more. */
void tc_scanner_finish(tc_scanner *scanner, tc_chunk *chunk);

/* The names of the tables, by number; NULL past the last. */
const char *tc_table_name(size_t table);

enum { TC_PREFIX_BYTES = 200 };

/* What a merger has produced beside rows. The caller takes it away by setting it to 0. */
typedef struct {
    tc_vec text;
    int64_t loss[TC_LOSS_COUNT];
    size_t waiting_bytes; /* of the rows that were not handed over */
    bool has_paused;
    bool has_records; /* of PyPTO, useful or not */
    /* Two prefixes whose records take turns, as those of several ranks do; or empty. */
    char rivals[2][TC_PREFIX_BYTES];
} tc_merged;

typedef struct {
    int32_t *snapshot, *cell;
    uint64_t *meta;
} tc_cell_columns;

typedef struct {
    int32_t *snapshot, *cell;
    bool *is_prev;
    int32_t *func, *op;
} tc_op_columns;

typedef struct {
    int64_t *operand;
    int32_t *launch, *task, *func, *op;
    bool *write;
    int64_t *base, *size;
    uint8_t *rank, *location;
    int32_t *raw_tensor;
    int64_t *elements;
} tc_operand_columns;

typedef struct {
    int64_t *operand, *offset, *valid, *raw;
    uint8_t *axis;
} tc_axis_columns;

/* Host records have no pid, so `one_process` says whether all threads are known to share one.
 * The table `first_fills` costs memory for each cell, and is kept only on request. `kept_tables`
 * has a bit for each table that the caller keeps, and only those count as waiting. */
tc_merger *tc_merger_new(bool one_process, bool with_first_fills, uint64_t kept_tables);
void tc_merger_free(tc_merger *merger);
tc_merged *tc_merger_output(tc_merger *merger);
/* A vector for each table that has a row struct. The caller can take rows away by setting its size
 * to 0. */
tc_vec *tc_merger_rows(tc_merger *merger);
void tc_merger_begin_file(tc_merger *merger, int32_t file);
/* Pauses where a task has ended once `enough_bytes` of rows are waiting, and where a launch has
 * once a third of that are. The next call must then have the same chunk. */
tc_status tc_merger_add(tc_merger *merger, const tc_chunk *chunk, size_t enough_bytes);
/* Counts a loss that the caller saw, at the end of the last chunk. */
void tc_merger_lose(tc_merger *merger, tc_loss reason);
/* Adds a row to `open_tasks` for each launch that is in a task. All other tasks have ended. */
tc_status tc_merger_list_open_tasks(tc_merger *merger);
tc_status tc_merger_finish(tc_merger *merger);
/* Gives away all rows, and keeps the memory that `to` had. `counts` gets the rows of each table.
 * The chunks that they came from must last until they are copied. */
void tc_merger_hand_over(tc_merger *merger, tc_handover *to, int64_t *counts);

enum { TC_MAX_FIELDS = 24 };

typedef struct {
    uint32_t offset, width;
} tc_row_field;

/* Where `count` rows of a table go. `block` has columns of `capacity` rows, which are filled from
 * row `first` on: the stream's, of int32_t, and then one for each field. Unless it is NULL,
 * `keep` has an entry for each row; for cells and ops, for each snapshot; and for operands and
 * axes, for each row of `operand_spans`. */
typedef struct {
    size_t table;
    const tc_row_field *fields;
    size_t n_fields;
    char *block;
    size_t capacity, first, count;
    const bool *keep;
} tc_target;

tc_handover *tc_handover_new(void);
void tc_handover_free(tc_handover *handover);
tc_vec *tc_handover_rows(tc_handover *handover);
void tc_handover_copy(const tc_handover *handover, int32_t stream, const tc_target *targets,
                      size_t n_targets);
