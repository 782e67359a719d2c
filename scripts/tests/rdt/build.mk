# SPDX-License-Identifier: GPL-2.0
# The other files call the RDT model, which only x86 has.

ifeq ($(findstring x86_64,$(shell $(CC) -dumpmachine)),)
OBJECTS := $(filter $(OUT)/obj/lib/% %/absent.o %/pinned.o,$(OBJECTS))
endif
