#include "log/records.h"
#include "log/graphs.h"
#include "log/snapshots.h"
#include "log/spelling.h"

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

#define PLAIN_ROW(table, role, ...)                                                                \
    ROW(TC_PLAIN_ROW, role, TC_TABLE(table), TC_ONE_LINE, NULL, __VA_ARGS__)
#define RECORD(kind, role, ...) ROW(kind, role, 0, TC_ONE_LINE, NULL, __VA_ARGS__)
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
        if (records[row - 1].reaches_key(text)) return &records[row - 1];
    return NULL;
}

const tc_record *tc_recognise_pasted(tc_cursor text) {
    return pasted_table->reaches_key(text) ? pasted_table : NULL;
}

static bool is_spelling_of(const tc_record *row, const tc_record *first) {
    return row == first ||
           (row < pasted_table && row->kind == first->kind && row->table == first->table);
}

void tc_parse_record(tc_chunk *chunk, const tc_record *first, tc_message *message) {
    tc_trim_end(&message->text);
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
    tc_emit_unfinished(chunk, message, TC_LOSS_CUT_RECORDS);
}
