/* Parses the tables of snapshots, keeping every cell that is whole and agrees with itself. */
#pragma once
#include "log/chunk.h"

void tc_parse_snapshot(tc_chunk *chunk, tc_event *event, const tc_message *message);
void tc_parse_flat_snapshot(tc_chunk *chunk, tc_event *event, const tc_message *message);
