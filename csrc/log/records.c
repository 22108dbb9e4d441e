#include "log/records.h"
#include "log/clock.h"
#include "log/graphs.h"
#include "log/snapshots.h"
#include "log/spelling.h"
#include <ctype.h>

static bool note_time(tc_event *e, const tc_message *message) {
    e->row.launches.time = tc_time_digits(message->clock);
    return true;
}

static bool note_start_time(tc_event *e, const tc_message *message) {
    e->row.executions.start_time = tc_time_microseconds(message->clock);
    return true;
}

static bool choose_outcast_slot(tc_event *e, const tc_message *message) {
    (void)message;
    if (e->row.casts.slot < 0) e->row.casts.slot = (int32_t)e->word;
    return (int64_t)e->word == (int32_t)e->word;
}

static bool forget_limits(tc_event *e, const tc_message *message) {
    (void)message;
    tc_task_endings_row *row = &e->row.task_endings;
    row->functions = row->function_limit = row->operations = row->operation_limit = -1;
    return true;
}

/* The runtime passes signals as root keys that no function has. */
static bool name_signal(tc_event *e, const tc_message *message) {
    (void)message;
    uint8_t *cause = &e->row.task_endings.cause;
    if (e->word == (uint64_t)-1) *cause = TC_CAUSE_KERNEL_END;
    if (e->word == (uint64_t)-3) *cause = TC_CAUSE_SUBMIT_BEFORE_LOOP;
    if (e->word == (uint64_t)-4) *cause = TC_CAUSE_ITERATION_START;
    if (e->word == (uint64_t)-5) *cause = TC_CAUSE_ITERATION_END;
    return true;
}

/* A number counts only with its follower, because a cut can shorten it. */
static void parse_expressions(tc_chunk *chunk, tc_event *e, const tc_message *message) {
    tc_expression_tables_row *row = &e->row.expression_tables;
    tc_cursor c = message->text;
    e->items.first = TC_COUNT(chunk->values, int64_t);
    int64_t value;
    while (tc_take_int64(&c, &value) && (TC_TAKE(&c, ",") || TC_SEES(&c, "]"))) {
        tc_vec_append(&chunk->values, &value, sizeof value);
        row->values_seen++;
    }
    row->complete = TC_SEES(&c, "]");
    tc_emit(chunk, e);
    if (row->complete) return;
    if (message->ending == TC_HOST_CUT)
        tc_emit_loss(chunk, message, TC_LOSS_HOST_CUT_EXPRESSIONS, 1);
    else if (message->ending == TC_DEVICE_CUT)
        tc_emit_loss(chunk, message, TC_LOSS_DEVICE_CUT_EXPRESSIONS, 1);
    else
        tc_emit_example(chunk, message, TC_LOSS_DAMAGED_DETAILS);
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

#define PLAIN_ROW(table, role, ...)                                                                \
    ROW(TC_PLAIN_ROW, role, TC_TABLE(table), TC_ONE_LINE, NULL, __VA_ARGS__)
#define RECORD(kind, role, ...) ROW(kind, role, 0, TC_ONE_LINE, NULL, __VA_ARGS__)
#define IGNORED(...) RECORD(TC_IGNORED, TC_ANY_THREAD, __VA_ARGS__)
#define UNKNOWN(...) RECORD(TC_UNKNOWN, TC_ANY_THREAD, __VA_ARGS__)
#define LONG_RECORD(kind, role, ...) ROW(kind, role, 0, __VA_ARGS__)

/* A row's functions are named after its line in the table. */
#define JOINED(name, line) name##line
#define NAMED(name, line) JOINED(name, line)
#define OWN(name) NAMED(name, __LINE__)

#define ROW(kind, role, table, host_lines, parse_rest, ...)                                        \
    TC_INLINE void OWN(spell_)(tc_reading * r) {                                                   \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    static const char *OWN(start_)(void) {                                                         \
        tc_reading r = {.purpose = TC_TELL_START};                                                 \
        OWN(spell_)(&r);                                                                           \
        return r.text.at;                                                                          \
    }                                                                                              \
    static bool OWN(reaches_key_)(tc_cursor text) {                                                \
        tc_reading r = {.purpose = TC_RECOGNISE, .text = text};                                    \
        OWN(spell_)(&r);                                                                           \
        return r.state == TC_FITS;                                                                 \
    }                                                                                              \
    static bool OWN(parse_)(tc_message * message, tc_event * event, tc_chunk * chunk) {            \
        tc_reading r = {TC_PARSE, message->text, message, event, chunk, TC_READING, 0};            \
        OWN(spell_)(&r);                                                                           \
        if (r.state != TC_MISFITS) message->text = r.text;                                         \
        return r.state != TC_MISFITS;                                                              \
    }
#include "log/record_table.h"
#undef ROW

#define ROW(kind, role, table, host_lines, parse_rest, ...)                                        \
    {kind, role, table, host_lines, OWN(start_), OWN(reaches_key_), OWN(parse_), parse_rest},
static const tc_record records[] = {
#include "log/record_table.h"
};

enum { N_RECORDS = sizeof records / sizeof *records - 1 };
_Static_assert((int)N_RECORDS <= TC_MAX_RECORDS, "the index numbers rows with bytes");
static const tc_record *const pasted_table = &records[N_RECORDS];

void tc_index_records(tc_record_index *index) {
    memset(index, 0, sizeof *index);
    for (uint8_t row = N_RECORDS; row > 0; row--) {
        uint8_t *first = &index->first[tc_start_hash(records[row - 1].start())];
        index->next[row] = *first;
        *first = row;
    }
}

const tc_record *tc_recognise(const tc_record_index *index, tc_cursor text) {
    if (tc_left(&text) < 4) return NULL;
    for (uint8_t row = index->first[tc_start_hash(text.at)]; row; row = index->next[row])
        if (records[row - 1].reaches_key(text))
            return records[row - 1].kind == TC_IGNORED ? NULL : &records[row - 1];
    return NULL;
}

const tc_record *tc_recognise_pasted(tc_cursor text) {
    return pasted_table->reaches_key(text) ? pasted_table : NULL;
}

static bool is_spelling_of(const tc_record *row, const tc_record *first) {
    return row == first ||
           (row < pasted_table && row->kind == first->kind && row->table == first->table);
}

/* Whether every access, edge and task is still in its place without such a record. */
static bool is_detail(tc_kind kind) {
    switch (kind) {
    case TC_PLAIN_ROW:
    case TC_CACHE:
    case TC_FUNCTION_ALLOCATED:
    case TC_EXPRESSIONS:
    case TC_CAST:
    case TC_TASK_SIZED:
    case TC_TASK_ENDING:
    case TC_EDGE_KIND:
    case TC_LANE:
    case TC_EXECUTION: return true;
    default: return false;
    }
}

void tc_parse_error(tc_chunk *chunk, tc_message message) {
    tc_event event;
    tc_begin_event(&event, TC_ERROR, &message);
    event.role = TC_ANY_THREAD;
    event.row.errors.time = tc_time_digits(message.clock);
    tc_cursor c = message.text;
    if (TC_TAKE(&c, TC_ERROR_CODE) && tc_left(&c) && *c.at == 'F') {
        uint32_t code = 0;
        int digits = 0;
        for (c.at++; tc_left(&c) && digits < 8 && isxdigit((unsigned char)*c.at); c.at++, digits++)
            code = code << 4 | (uint32_t)(tc_is_digit(*c.at) ? *c.at - '0' : (*c.at & 7) + 9);
        if (digits && TC_TAKE(&c, "!")) {
            event.row.errors.code = code;
            message.text.at = c.at;
        }
    }
    tc_skip_blanks(&message.text);
    tc_trim_end(&message.text);
    event.items = tc_keep_text(chunk, message.text);
    tc_emit(chunk, &event);
}

void tc_parse_record(tc_chunk *chunk, const tc_record *first, tc_message *message) {
    tc_trim_end(&message->text);
    if (first->kind == TC_UNKNOWN) {
        if (message->ending == TC_WHOLE)
            tc_emit_example(chunk, message, TC_LOSS_UNKNOWN_RECORDS);
        else
            tc_emit_unfinished(chunk, message, TC_LOSS_CUT_RECORDS);
        return;
    }
    if (!tc_vec_reserve(&chunk->events, sizeof(tc_event))) return;
    tc_event *event = TC_ITEMS(chunk->events, tc_event) + TC_COUNT(chunk->events, tc_event);
    for (const tc_record *row = first; is_spelling_of(row, first); row++) {
        tc_begin_event(event, row->kind, message);
        event->role = (uint8_t)row->role;
        event->table = (uint8_t)row->table;
        if (!row->parse(message, event, chunk)) continue;
        if (row->parse_rest) {
            tc_event heading = *event; /* a loss may be emitted before it */
            row->parse_rest(chunk, &heading, message);
        } else {
            chunk->events.size += sizeof *event;
        }
        return;
    }
    if (is_detail(first->kind))
        tc_emit_example(chunk, message, TC_LOSS_DAMAGED_DETAILS);
    else
        tc_emit_unfinished(chunk, message, TC_LOSS_CUT_RECORDS);
}
