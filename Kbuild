# SPDX-License-Identifier: GPL-2.0

rust-perf-version := 0.2.0

obj-m += rust_perf.o

# Each area has its shims in rust/helpers/ and declares them in rust/bindings/.
helpers := $(patsubst $(src)/%.c,%.o,$(wildcard $(src)/rust/helpers/*.c))
headers := $(sort $(wildcard $(src)/rust/bindings/*.h))
rust_perf-y := rust/rust_perf.o $(helpers)

ccflags-y += -I$(src)/rust/bindings -I$(src)/rust/helpers
# For rust/helpers/compat.h
ccflags-y += $(if $(shell grep -w register_syscore $(srctree)/include/linux/syscore_ops.h), \
	-DHAVE_STRUCT_SYSCORE)
CFLAGS_rust/helpers/files.o := -DRUST_PERF_VERSION='"$(rust-perf-version)"'

# The kernel's own bindings leave perf's types opaque, so generate ours. The
# flags are the ones the shims are compiled with, less those only GCC knows.
generated := rust/bindings/generated.rs
targets += $(generated) rust/no_panic.stamp

bindgen-target-arm64 := aarch64-linux-gnu
bindgen-target-x86 := x86_64-linux-gnu
bindgen-cflags = $(if $(CONFIG_CC_IS_CLANG),$(filter-out $(CC_FLAGS_LTO),$(c_flags)), \
	-Wp,-MMD,$(depfile) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(ccflags-y) \
	-include $(srctree)/include/linux/compiler_types.h $(modname_flags) \
	$(filter -D% -U% -std=% -fms-% -fshort-wchar -funsigned-char,$(c_flags)) \
	-fms-extensions --target=$(bindgen-target-$(SRCARCH)))

quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = mkdir -p $(dir $@); \
	$(BINDGEN) $(src)/rust/bindings/core.h \
		$(shell grep -hEv '^(\#|$$)' $(src)/rust/bindings/*.bindgen) \
		-o $@ -- $(bindgen-cflags) -w -fno-builtin -DMODULE -D__BINDGEN__ \
		$(addprefix -include ,$(headers))

$(obj)/$(generated): $(headers) FORCE
	$(call if_changed_dep,bindgen)

$(obj)/rust/rust_perf.o: private export RUST_PERF_BINDINGS = $(abspath $(obj)/$(generated))
$(obj)/rust/rust_perf.o: $(obj)/$(generated)

# A panic in an interrupt kills the machine, so no Rust code may reach one.
quiet_cmd_no_panic = NOPANIC $<
      cmd_no_panic = \
	$(CONFIG_SHELL) $(src)/scripts/no-panic "$(NM)" "$(OBJDUMP)" $<; touch $@

$(obj)/rust/no_panic.stamp: $(obj)/rust/rust_perf.o $(src)/scripts/no-panic FORCE
	$(call if_changed,no_panic)

$(obj)/rust_perf.o: | $(obj)/rust/no_panic.stamp
