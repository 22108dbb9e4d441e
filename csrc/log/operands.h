/* The second half of a task graph: each operation's leaf and operands, and the addresses. */
#pragma once
#include "log/chunk.h"

/* Reads on from the function's key, and keeps all that is whole. Returns false, with `text` at the
 * place, if it stopped inside an operation or an address. */
bool tc_parse_operands(tc_chunk *chunk, tc_graph_event *graph, tc_cursor *text);
