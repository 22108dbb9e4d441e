/* Cuts bytes into lines, removes what terminals, editors and crashes add to them, and keeps to the
 * records that begin in the scanner's own stretch. */
#include "kernels/kernels.h"
#include "log/framing.h"
#include <stdlib.h>

enum {
    SLICE = 16 << 10, /* bytes indexed at a time, so that they are still in L1 when parsed */
    MAX_LINE = 64 << 20
};

struct tc_scanner {
    tc_scan scan;
    enum { SEEKING_LINE, SEEKING_RECORD, SCANNING, HANDING_OVER, DONE } state;
    bool hand_over_next_line;
    tc_vec partial_line;
    bool line_too_long;
};

tc_scanner *tc_scanner_new(bool mid_file) {
    tc_scanner *s = calloc(1, sizeof *s);
    if (!s) return NULL;
    s->state = mid_file ? SEEKING_LINE : SCANNING;
    s->scan.seen_record = mid_file;
    tc_index_records(&s->scan.index);
    return s;
}

void tc_scanner_free(tc_scanner *s) {
    tc_vec_free(&s->partial_line);
    tc_vec_free(&s->scan.joined);
    tc_vec_free(&s->scan.run.lines);
    free(s);
}

static void scan_own_line(tc_scanner *s, tc_line line) {
    if (s->state != SCANNING && tc_begins_record(line.text))
        s->state = s->state == HANDING_OVER ? DONE : SCANNING;
    if (s->state == SCANNING || s->state == HANDING_OVER) tc_scan_line(&s->scan, line);
}

static size_t strip_colours(char *text, size_t size) {
    char *escape = memchr(text, '\x1b', size);
    if (!escape) return size;
    size_t kept = (size_t)(escape - text);
    for (size_t i = kept; i < size; i++) {
        if (text[i] != '\x1b' || i + 1 == size || text[i + 1] != '[') {
            text[kept++] = text[i];
            continue;
        }
        for (i += 2; i < size && text[i] >= 0x20 && text[i] < 0x40; i++) {
        }
    }
    return kept;
}

/* A run of NULs stands where a crash lost text, so what follows it starts afresh. */
static void scan_dirty_line(tc_scanner *s, char *text, size_t size, bool unterminated) {
    char *end = text + size;
    do {
        char *nul = memchr(text, '\0', (size_t)(end - text));
        size_t length = strip_colours(text, (size_t)((nul ? nul : end) - text));
        while (length && text[length - 1] == '\r') length--;
        if (length || !nul)
            scan_own_line(s, (tc_line){{text, text + length}, TC_MARK_SPAN, unterminated || nul});
        for (text = nul ? nul : end; text < end && *text == '\0'; text++) {
        }
    } while (text < end && s->state != DONE);
}

static void end_line(tc_scanner *s) {
    s->scan.line += s->state == SCANNING || s->state == HANDING_OVER;
    if (s->state == SEEKING_LINE) s->state = SEEKING_RECORD;
    if (s->hand_over_next_line) {
        s->hand_over_next_line = false;
        tc_scanner_hand_over(s);
    }
}

/* Runs of NULs are stored as one, so that they cost no memory however long they are. */
static void keep_partial_line(tc_scanner *s, const char *text, size_t size) {
    tc_vec *line = &s->partial_line;
    for (const char *end = text + size; text < end && s->state != SEEKING_LINE;) {
        const char *nul = memchr(text, '\0', (size_t)(end - text));
        size_t length = (size_t)((nul ? nul + 1 : end) - text);
        bool continues_run = nul == text && line->size && line->data[line->size - 1] == '\0';
        s->line_too_long |= !continues_run && line->size + length > MAX_LINE;
        if (s->line_too_long) return;
        if (!continues_run) tc_vec_append(line, text, length);
        for (text += length; text < end && *text == '\0'; text++) {
        }
    }
}

static void scan_partial_line(tc_scanner *s, bool unterminated) {
    char empty = 0;
    if (s->line_too_long) {
        if (s->state != SEEKING_RECORD) tc_lose_line(&s->scan, TC_LOSS_OVER_LIMIT);
    } else if (s->state != SEEKING_LINE) {
        scan_dirty_line(s, s->partial_line.size ? s->partial_line.data : &empty,
                        s->partial_line.size, unterminated);
    }
    s->partial_line.size = 0;
    s->line_too_long = false;
}

static void scan_slice(tc_scanner *s, const tc_kernel *kernel, char *text, size_t size) {
    uint32_t newlines[SLICE + TC_INDEX_SLACK];
    uint8_t marks[SLICE];
    bool dirty;
    size_t n = kernel->index_lines(text, size, newlines, &dirty);
    keep_partial_line(s, text, n ? newlines[0] : size);
    if (n == 0) return;
    scan_partial_line(s, false);
    end_line(s);

    size_t i = 0;
    for (; i + 1 < n && s->state != DONE && (dirty || s->state != SCANNING); i++) {
        scan_dirty_line(s, text + newlines[i] + 1, newlines[i + 1] - newlines[i] - 1, false);
        end_line(s);
    }
    if (s->state == DONE) return;
    kernel->mark_lines(text, size, newlines + i, n - 1 - i, marks);
    tc_scan_lines(&s->scan, text, newlines + i, marks, n - 1 - i);
    keep_partial_line(s, text + newlines[n - 1] + 1, size - newlines[n - 1] - 1);
}

/* Moves to `chunk`, whose line numbers start again. */
static void use_chunk(tc_scanner *s, tc_chunk *chunk) {
    int64_t shift = chunk->lines - s->scan.line;
    s->scan.record.message.line += shift;
    s->scan.run.message.line += shift;
    s->scan.line = chunk->lines;
    s->scan.chunk = chunk;
}

static void leave_chunk(tc_scanner *s) {
    s->scan.chunk->lines = s->scan.line;
    s->scan.chunk->text.failed |=
        s->partial_line.failed || s->scan.joined.failed || s->scan.run.lines.failed;
}

bool tc_scanner_feed(tc_scanner *s, char *text, size_t size, tc_chunk *chunk) {
    const tc_kernel *kernel = tc_active_kernel();
    use_chunk(s, chunk);
    for (size_t done = 0; done < size && s->state != DONE; done += SLICE)
        scan_slice(s, kernel, text + done, TC_MIN(size - done, SLICE));
    leave_chunk(s);
    return s->state != DONE;
}

bool tc_scanner_hand_over(tc_scanner *s) {
    if (s->state != DONE && (s->partial_line.size || s->line_too_long))
        s->hand_over_next_line = true;
    else
        s->state = s->state == SCANNING ? HANDING_OVER : DONE;
    return s->state != DONE;
}

void tc_scanner_finish(tc_scanner *s, tc_chunk *chunk) {
    use_chunk(s, chunk);
    if (s->state != DONE && (s->partial_line.size || s->line_too_long)) scan_partial_line(s, true);
    tc_close_record(&s->scan);
    tc_close_run(&s->scan);
    s->state = DONE;
    leave_chunk(s);
}
