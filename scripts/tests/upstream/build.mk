# SPDX-License-Identifier: GPL-2.0
# selftests/perf_events and libperf's tests, unmodified, from the kernel's source.

TOOLS := $(KSRC)/tools
SELFTESTS := $(wildcard $(TOOLS)/testing/selftests/perf_events/*.c)
TOOLS_ARCH := $(if $(findstring aarch64,$(CC)),arm64,x86)
LIBPERF := $(wildcard $(TOOLS)/lib/perf/*.c $(TOOLS)/lib/perf/tests/test-*.c) \
	$(addprefix $(TOOLS)/lib/,zalloc.c str_error_r.c api/debug.c api/fd/array.c api/fs/fs.c \
		api/fs/tracing_path.c) upstream/support/libperf_main.c

PROGRAMS += $(patsubst %.c,$(BIN)/selftest-%,$(notdir $(SELFTESTS))) $(BIN)/libperf-tests

$(BIN)/selftest-%: $(TOOLS)/testing/selftests/perf_events/%.c upstream/build.mk | $(BIN)
	$(CC) -D_GNU_SOURCE= -I$(TOOLS)/testing/selftests $(LDFLAGS) -o $@.new $<
	mv $@.new $@

$(BIN)/libperf-tests: $(LIBPERF) upstream/build.mk | $(BIN)
	$(CC) -O1 -D_GNU_SOURCE= -DNDEBUG $(LDFLAGS) -Wl,--wrap=free -o $@.new $(LIBPERF) \
		$(addprefix -I$(TOOLS)/,lib/perf/include lib/perf/tests lib lib/api include arch/$(TOOLS_ARCH)/include \
			arch/$(TOOLS_ARCH)/include/uapi include/uapi)
	mv $@.new $@
