/* Parses the operations of a task graph. */
#pragma once
#include "log/chunk.h"

void tc_parse_graph(tc_chunk *chunk, tc_event *event, const tc_message *message);
