/* Feeds part of a file to a scanner. This is the binding's, because the core does no I/O. It is C
 * because a thread that took the GIL for every block would keep the other threads waiting. */
#include "api/trace.h"
#include <errno.h>
#include <unistd.h>

/* Returns the bytes fed, or minus errno. Clears `*wanted` at the end of the file, and when the
 * scanner wants no more. */
static int64_t tc_feed_file(tc_scanner *scanner, int fd, int64_t offset, int64_t size, char *block,
                            size_t room, tc_chunk *chunk, bool *wanted) {
    int64_t done = 0;
    for (*wanted = true; *wanted && done < size;) {
        size_t step = size - done < (int64_t)room ? (size_t)(size - done) : room;
        ssize_t count = pread(fd, block, step, offset + done);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return -errno;
        *wanted = count > 0 && tc_scanner_feed(scanner, block, (size_t)count, chunk);
        done += count;
    }
    return done;
}
