# SPDX-License-Identifier: GPL-2.0
# Debian's promtool, for the guest that has the toolchain's architecture.

PROGRAMS += $(if $(findstring x86_64,$(CC)),$(BIN)/promtool)

$(BIN)/promtool: /usr/bin/promtool | $(BIN)
	cp $< $@.new
	mv $@.new $@
