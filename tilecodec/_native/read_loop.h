/* Feeds part of a file to a scanner. This is the binding's, because the core does no I/O. It is C
 * because a thread that took the GIL for every block would keep the other threads waiting. */
#include "api/trace.h"
#include <errno.h>
#include <unistd.h>

/* Returns the bytes fed, or minus errno. Clears `*wanted` at the end of the file, and when the
 * scanner wants no more. */
static int64_t tc_feed_file(tc_scanner *scanner, int fd, int64_t offset, int64_t size, char *block,
                            size_t room, tc_chunk *chunk, bool *wanted) {
    /* The kernel copies a third faster between whole cache lines, and the scanner reads faster. */
    const size_t line = 64, skipped = -(uintptr_t)block % line;
    block += skipped;
    room = (room - skipped) / line * line;
    int64_t done = 0;
    for (*wanted = true; *wanted && done < size;) {
        size_t step = (offset + done) % line ? -(uint64_t)(offset + done) % line : room;
        if ((int64_t)step > size - done) step = (size_t)(size - done);
        ssize_t count = pread(fd, block, step, offset + done);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return -errno;
        *wanted = count > 0 && tc_scanner_feed(scanner, block, (size_t)count, chunk);
        done += count;
    }
    return done;
}
