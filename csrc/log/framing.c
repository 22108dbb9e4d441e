#include "log/framing.h"
#include "kernels/kernels.h"

#include <ctype.h>

typedef enum { NO_RECORD, HOST, DEVICE } framing;

#define SEGMENT "[Segment "

/* `message` has at least four bytes. */
TC_INLINE bool may_be_wanted(const tc_scan *s, const char *message) {
    return tc_may_be_record(&s->index, message) || memcmp(message, TC_ERROR_CODE, 4) == 0;
}

TC_INLINE framing component_at(const char *bracket) {
    uint64_t bytes = tc_load8(bracket);
    return bytes == tc_load8("] PYPTO(")   ? HOST
           : bytes == tc_load8("] AICPU(") ? DEVICE
                                           : NO_RECORD;
}

/* Finds "[LEVEL] COMPONENT(" anywhere in the line, and moves to it. */
static framing find_record(tc_cursor *line) {
    if (tc_left(line) < TC_MARK_FROM) return NO_RECORD;
    for (tc_cursor c = {line->at + 11, line->end}; TC_FIND(&c, "("); c.at++) {
        framing found = component_at(c.at - 7);
        for (ptrdiff_t back = 11; found && back <= 15 && back <= c.at - line->at; back++) {
            if (c.at[-back] != '[') continue;
            line->at = c.at - back;
            return found;
        }
    }
    return NO_RECORD;
}

/* Reads the ids from a prefix. `position_end` is the "]" of its source position. */
static bool read_sender(framing framed, tc_cursor record, const char *position_end,
                        tc_message *message) {
    uint32_t pid = 0, thread;
    tc_cursor c = {record.at + 11, position_end};
    c.at += tc_leading_bytes(tc_bytes_within(tc_load8(c.at), '(', '(') ^ TC_EACH_BYTE(0x80)) + 1;
    if (!tc_take_decimal(&c, UINT32_MAX, framed == HOST ? &thread : &pid)) return false;
    if (framed == DEVICE &&
        !tc_take_decimal(&(tc_cursor){position_end + 1, record.end}, UINT32_MAX, &thread))
        return false;
    message->thread = (uint64_t)pid << 32 | thread;
    message->clock = c;
    return true;
}

/* A scheduler's record changes nothing that a long message of another thread depends on, so that
 * message can still be joined here, and need not wait for the merger. */
static void interrupt_run(tc_scan *s, const tc_record *row, const tc_message *message) {
    if (s->run.total && (row->role != TC_SCHEDULER || message->thread == s->run.message.thread))
        tc_close_run(s);
}

static void scan_host_message(tc_scan *s, tc_line line, tc_cursor record, const char *position_end,
                              const tc_record *row, tc_cursor text) {
    tc_message message = {.text = text, .line = s->line};
    if (!read_sender(HOST, record, position_end, &message)) {
        tc_lose_line(s, TC_LOSS_DAMAGED_RECORDS);
        return;
    }
    interrupt_run(s, row, &message);
    message.ending = line.unterminated                         ? TC_OPEN_END
                     : tc_left(&record) >= TC_RECORD_BYTES - 1 ? TC_HOST_CUT
                                                               : TC_WHOLE;
    if (row->host_lines == TC_ONE_LINE)
        tc_parse_record(s->chunk, row, &message);
    else if (row->host_lines != TC_NEVER_WHOLE)
        tc_open_record_with(s, row, message, (tc_cursor){line.text.at, record.at},
                            tc_left(&record) + 1);
}

/* Removes, in place, the quotes around a message, its joints and its spelled-out newline.
 * Returns false if the closing quote is missing. */
static bool unquote(tc_cursor *text) {
    tc_trim_end(text);
    text->at++;
    bool closed = tc_left(text) && text->end[-1] == '"';
    text->end -= closed;
    for (tc_cursor c = *text; TC_FIND(&c, "\" \""); c.at += 3) {
        memmove((char *)text->at + 3, text->at, (size_t)(c.at - text->at));
        text->at += 3;
    }
    if (closed && tc_left(text) >= 2 && memcmp(text->end - 2, "\\n", 2) == 0) text->end -= 2;
    return closed;
}

static void scan_device_message(tc_scan *s, tc_line line, tc_cursor record,
                                const char *position_end, tc_cursor text) {
    tc_message message = {.line = s->line, .ending = line.unterminated ? TC_OPEN_END : TC_WHOLE};
    uint32_t index = 0, total = 0;
    const tc_record *row = NULL;
    if (TC_TAKE(&text, SEGMENT)) {
        if (!(tc_take_decimal(&text, UINT32_MAX, &index) && TC_TAKE(&text, "/") &&
              tc_take_decimal(&text, UINT32_MAX, &total) && TC_TAKE(&text, "]") && index >= 1 &&
              index <= total)) {
            tc_lose_line(s, line.unterminated ? TC_LOSS_CUT_RECORDS : TC_LOSS_DAMAGED_RECORDS);
            return;
        }
        TC_TAKE(&text, " ");
    } else {
        if (TC_SEES(&text, TC_ERROR_CODE) && !TC_FIND(&text, "\"")) return;
        if (*text.at == '"')
            message.ending = unquote(&text) ? TC_WHOLE
                             : !line.unterminated && tc_left(&record) >= TC_NEARLY_FULL_RECORD
                                 ? TC_DEVICE_CUT
                                 : TC_CUT;
        if (!(row = tc_recognise(&s->index, text))) return;
    }
    message.text = text;
    if (!read_sender(DEVICE, record, position_end, &message)) {
        tc_lose_line(s, TC_LOSS_DAMAGED_RECORDS);
    } else if (!row) {
        tc_add_segment(s, message, index, total);
    } else {
        interrupt_run(s, row, &message);
        tc_parse_record(s->chunk, row, &message);
    }
}

/* A device's quotes are taken off a copy, because the record may be one of the table's too. */
static void scan_error(tc_scan *s, framing framed, tc_cursor record, const char *position_end,
                       tc_cursor text) {
    tc_message message = {.text = text, .line = s->line};
    char copy[2 * TC_RECORD_BYTES];
    if (!read_sender(framed, record, position_end, &message)) return;
    if (TC_SEES(&text, SEGMENT) && !TC_SEES(&text, SEGMENT "1/")) return;
    if (framed == DEVICE && tc_left(&text) <= sizeof copy) {
        tc_cursor quoted = {copy, tc_put_bytes(copy, text.at, tc_left(&text))};
        if (TC_FIND(&quoted, "\"")) {
            size_t before = (size_t)(quoted.at - copy);
            unquote(&quoted);
            memmove(copy + before, quoted.at, tc_left(&quoted));
            message.text = (tc_cursor){copy, copy + before + tc_left(&quoted)};
        }
    }
    tc_close_run(s);
    tc_parse_error(s->chunk, message);
}

/* Moves past the next space. Names are short, so this beats a call to memchr. */
TC_INLINE bool skip_word(tc_cursor *c) {
    for (; tc_left(c) >= 8; c->at += 8) {
        uint64_t bytes = tc_load8(c->at) ^ TC_EACH_BYTE(' ');
        uint64_t spaces =
            (bytes - TC_EACH_BYTE(1)) & ~bytes & TC_EACH_BYTE(0x80); /* the first is exact */
        if (spaces) return c->at += __builtin_ctzll(spaces) / 8 + 1, true;
    }
    return TC_FIND(c, " ") && TC_TAKE(c, " ");
}

TC_INLINE void scan_record(tc_scan *s, tc_line line, framing framed, tc_cursor record) {
    if (TC_UNLIKELY(s->record.row)) tc_close_record(s);
    s->seen_record = s->chunk->has_records = true;
    tc_cursor c = {record.at + TC_MARK_FROM, record.end};
    if (TC_LIKELY(line.mark < TC_MIN(tc_left(&c), TC_MARK_SPAN)))
        c.at += line.mark;
    else if (!TC_FIND(&c, "]"))
        return;
    const char *position_end = c.at++;
    bool is_error = TC_SEES(&record, "[ERROR]");

    if (framed == HOST) {
        if (!TC_TAKE(&c, "[SIMULATION]:") && !TC_TAKE(&c, "[MACHINE]:") &&
            !(TC_FIND(&c, "]:") && TC_TAKE(&c, "]:")))
            return;
        if (TC_UNLIKELY(is_error)) scan_error(s, HOST, record, position_end, c);
        if (TC_LIKELY(tc_left(&c) < 4 || !may_be_wanted(s, c.at))) return;
        const tc_record *row = tc_recognise(&s->index, c);
        if (TC_SEES(&c, TC_ERROR_CODE)) /* its code and its name come first */
            while (!row && skip_word(&c)) row = tc_recognise(&s->index, c);
        if (row) scan_host_message(s, line, record, position_end, row, c);
    } else {
        if (!skip_word(&c) || !skip_word(&c)) return;
        if (TC_UNLIKELY(is_error)) scan_error(s, DEVICE, record, position_end, c);
        if (tc_left(&c) < 5) return;
        tc_cursor start = {c.at + (*c.at == '"'), c.end};
        bool has_joint = tc_bytes_within((uint32_t)tc_peek8(&start, 0), '"', '"');
        if (TC_SEES(&c, SEGMENT) || may_be_wanted(s, start.at) || has_joint)
            scan_device_message(s, line, record, position_end, c);
    }
}

bool tc_begins_record(tc_cursor line) {
    return find_record(&line) != NO_RECORD && tc_left(&line) >= TC_MARK_FROM;
}

static void note_prefix(tc_scan *s, tc_cursor prefix) {
    tc_trim_end(&prefix);
    prefix.end = prefix.at + TC_MIN(tc_left(&prefix), (size_t)TC_PREFIX_BYTES - 1);
    uint64_t hash = tc_hash_text(prefix);
    if (!tc_left(&prefix) || hash == s->prefix_hash) return;
    tc_event event;
    tc_begin_event(&event, TC_PREFIX, &(tc_message){.line = s->line});
    event.word = s->prefix_hash = hash;
    event.items = tc_keep_text(s->chunk, prefix);
    tc_emit(s->chunk, &event);
}

/* A code of CANN's, such as EZ9999, and then ":" or "[PID: ". */
static bool sees_cann_code(tc_cursor c) {
    if (tc_left(&c) < sizeof "EZ9999" || !(isupper((unsigned char)c.at[1]) || tc_is_digit(c.at[1])))
        return false;
    for (int i = 2; i < 6; i++)
        if (!tc_is_digit(c.at[i])) return false;
    c.at += 6;
    return TC_SEES(&c, ":") || TC_SEES(&c, "[PID: ");
}

/* Finds an error of CANN's runtime, CANN's report on the console, or PyPTO's line there about a
 * core. Each can be behind a launcher's prefix. */
static bool find_foreign_error(tc_cursor line, tc_message *message) {
    for (tc_cursor c = line; TC_FIND(&c, "E"); c.at++) {
        tc_cursor rest = message->text = c;
        char before = c.at > line.at ? c.at[-1] : ' ';
        if (!isalnum((unsigned char)before) && sees_cann_code(c)) return true;
        if (before != '[') continue;
        if (TC_TAKE(&message->text, "ERROR] RUNTIME(")) {
            rest = message->clock = message->text;
            if (TC_FIND(&rest, "]") && skip_word(&rest)) message->text = rest;
            return true;
        }
        if (TC_TAKE(&message->text, "Error]: ") && TC_FIND(&rest, ", device_id: ")) return true;
    }
    /* Only the first line of CANN's report has its code. */
    message->text = line;
    if (TC_FIND(&message->text, "The error from device(")) return true;
    message->text = line;
    while (TC_FIND(&line, "reason=") && TC_TAKE(&line, "reason="))
        if (TC_SEES(&line, "aicore exception") || TC_SEES(&line, "[aicore exception")) return true;
    return false;
}

/* Such an error has no thread of PyPTO's, so it belongs to no launch. */
static bool scan_foreign_error(tc_scan *s, tc_cursor line) {
    tc_message message = {.line = s->line, .clock = {line.end, line.end}};
    if (TC_SEES(&line, "cell[")) return false; /* as most lines without a prefix do */
    if (!find_foreign_error(line, &message)) return false;
    s->chunk->has_records = true;
    tc_parse_error(s->chunk, message);
    return true;
}

void tc_scan_line(tc_scan *s, tc_line line) {
    tc_cursor record = line.text;
    framing framed = find_record(&record);
    line.mark = TC_MARK_SPAN;
    if (framed == NO_RECORD || tc_left(&record) < TC_MARK_FROM) {
        if (!scan_foreign_error(s, line.text)) tc_continue_record(s, line);
        return;
    }
    if (record.at != line.text.at) note_prefix(s, (tc_cursor){line.text.at, record.at});
    scan_record(s, line, framed, record);
}

/* A level of five letters, which needs no search for the record. */
TC_INLINE framing usual_framing(const char *line) {
    return line[0] == '[' && line[1] != '[' && line[2] != '[' ? component_at(line + 6) : NO_RECORD;
}

/* Passes over the host's useless records, as scan_record would, and returns the next other line. */
TC_INLINE size_t skip_noise(const tc_scan *s, const char *text, const uint32_t *newlines,
                            const uint8_t *marks, size_t i, size_t n_lines) {
    for (; i < n_lines; i++) {
        const char *line = text + newlines[i] + 1, *module = line + TC_MARK_FROM + marks[i] + 1;
        if (marks[i] == TC_MARK_SPAN ||
            module + sizeof "[SIMULATION]:1234" > text + newlines[i + 1] ||
            usual_framing(line) != HOST || line[1] == 'E')
            break;
        bool simulation = memcmp(module, "[SIMULATION]:", 13) == 0;
        if (!simulation && memcmp(module, "[MACHINE]:", 10) != 0) break;
        if (may_be_wanted(s, module + (simulation ? 13 : 10))) break;
    }
    return i;
}

void tc_scan_lines(tc_scan *s, char *text, const uint32_t *newlines, const uint8_t *marks,
                   size_t n_lines) {
    const int64_t first_line = s->line;
    for (size_t i = 0; i < n_lines; i++) {
        if (!s->record.row && s->seen_record && s->chunk->has_records &&
            (i = skip_noise(s, text, newlines, marks, i, n_lines)) == n_lines)
            break;
        s->line = first_line + (int64_t)i;
        tc_line line = {{text + newlines[i] + 1, text + newlines[i + 1]}, marks[i], false};
        framing framed =
            tc_left(&line.text) >= TC_MARK_FROM ? usual_framing(line.text.at) : NO_RECORD;
        if (TC_LIKELY(framed))
            scan_record(s, line, framed, line.text);
        else
            tc_scan_line(s, line);
    }
    s->line = first_line + (int64_t)n_lines;
}
