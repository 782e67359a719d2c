# SPDX-License-Identifier: GPL-2.0
PROGRAMS += $(BIN)/hot-loop

# Not stripped: "perf report" has to name its function.
$(BIN)/hot-loop: overflow/programs/hot-loop.c | $(BIN)
	$(CC) $(CFLAGS) -static -o $@ $<
