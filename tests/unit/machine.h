/* Each of these skips the running test if the machine lacks something, or fails it if
 * MEMREC_MAY_LACK is set and does not name that. The names are those of tests/command/machine.py,
 * and here too no probe goes by our code or by what the build found. */
#pragma once

void need_json(void);
void need_zydis(void);
void need_perf_events(void);
