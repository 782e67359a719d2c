# SPDX-License-Identifier: GPL-2.0
# Builds one suite's guest programs into $(OUT)/bin/$(SUITE). The runner calls
# this with SUITE, OUT, CC and KSRC, the kernel's source. A suite that needs
# more than its own C files adds to PROGRAMS in a build.mk.

CPPFLAGS := -D_GNU_SOURCE -Ilib -I../qemu/guest
CFLAGS := -std=gnu11 -O2 -Wall -Wextra -Werror -Wno-unused-parameter -Wno-sign-compare \
	-Wno-missing-field-initializers -pthread
LDFLAGS := -static -s -pthread

BIN := $(OUT)/bin/$(SUITE)
SOURCES := $(sort $(wildcard $(SUITE)/*.c))
OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(SOURCES) $(sort $(wildcard lib/*.c)))
PROGRAMS := $(if $(SOURCES),$(BIN)/test-$(SUITE))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all

-include $(SUITE)/build.mk $(OBJECTS:.o=.d)

all: $(PROGRAMS) | $(BIN)

$(BIN):
	mkdir -p $@

# The folders' times change when a source file goes.
$(BIN)/test-$(SUITE): $(OBJECTS) $(SUITE)/. lib/. | $(BIN)
	$(CC) $(LDFLAGS) -o $@.new $(OBJECTS) -lm
	mv $@.new $@

$(OUT)/obj/%.o: %.c Makefile
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.new $<
	mv $@.new $@
