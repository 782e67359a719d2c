# SPDX-License-Identifier: GPL-2.0
# Entry points. Kbuild describes the module itself.

KDIR ?= /lib/modules/$(shell uname -r)/build
override KDIR := $(abspath $(patsubst ~/%,$(HOME)/%,$(KDIR)))

# Unless the caller says otherwise, follow the kernel's architecture and compiler.
kernel-has = $(shell grep -s '^CONFIG_$(1)=y' '$(KDIR)/include/config/auto.conf')
KERNEL_ARCH = $(or $(ARCH),$(if $(call kernel-has,ARM64),arm64,x86_64))
KERNEL_LLVM = $(or $(LLVM),$(if $(filter default,$(origin CC)),$(if $(call kernel-has,CC_IS_CLANG),1)))
KERNEL_FLAGS = ARCH='$(KERNEL_ARCH)' $(addprefix LLVM=,$(KERNEL_LLVM))
KBUILD = $(MAKE) -C '$(KDIR)' M='$(CURDIR)' $(KERNEL_FLAGS)
PYTHON = PYTHONPATH=scripts python3 -m

.PHONY: modules modules_install clean run test check lint bench soak dist distcheck help \
	packages systemcheck test-hardware format rust-analyzer python

modules:
	@$(KERNEL_FLAGS) scripts/toolchain/check-kdir '$(KDIR)'
	$(KBUILD) modules

modules_install: modules
	$(KBUILD) modules_install

# Needs no kernel tree, and leaves the cache alone.
clean:
	@find . -name .git -prune -o -type f \( -name '*.o' -o -name '*.ko' -o -name '*.bc' \
		-o -name '*.mod' -o -name '*.mod.c' -o -name '*.rmeta' -o -name '.*.cmd' -o -name '.*.d' \
		-o -name '*.stamp' -o -name generated.rs \
		-o -name Module.symvers -o -name modules.order \) -exec rm -f {} +

test-hardware: modules
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && \
		scripts/hardware/build "$$dir" && scripts/hardware/run "$$dir" '$(CURDIR)/rust_perf.ko'

run: python
	@$(PYTHON) bench.runner.demo $(if $(filter-out run,$(MAKECMDGOALS)),,$(ARGS))

test: check
	@scripts/tests/run $(ARGS)

check lint: python
	@$(PYTHON) toolchain.$@ $(if $(filter $@,$(MAKECMDGOALS)),$(ARGS))

format: python
	@$(PYTHON) toolchain.lint --format

rust-analyzer: python
	@$(PYTHON) toolchain.analyzer

bench: python
	@scripts/bench/run $(ARGS)

soak: python
	@scripts/tests/run --debug --guest 'soak*' --verbose $(ARGS)

dist:
	@scripts/dist/pack .

packages: python
	@$(PYTHON) dist.packages $(ARGS)

systemcheck: python
	@$(PYTHON) dist.system $(ARGS)

distcheck: python
	@$(PYTHON) dist.check $(ARGS)

python:
	@python3 -c 'import tomllib' 2>/dev/null || { \
		echo 'rust_perf: error: the set-up needs Python 3.11 or later. Install python3' >&2; exit 1; }

help:
	@echo 'With your own kernel tree and toolchain:'
	@echo '  make KDIR=DIR                  build rust_perf.ko against the kernel built in DIR'
	@echo '  make KDIR=DIR modules_install  and install it'
	@echo '  make KDIR=DIR test-hardware    test and measure it on the running kernel, as root'
	@echo '  make clean                     remove what those left in the checkout'
	@echo '  make dist                      pack a source tarball and a DKMS package'
	@echo '  scripts/patch-kernel DIR       add the hooks to the Linux 7.3 or 6.18 tree in DIR'
	@echo
	@echo 'For a fleet. It sets up all that it needs, as root:'
	@echo '  make packages   Debian packages of the kernel, the module and rust-perf'
	@echo
	@echo 'In QEMU. Each sets up all that it needs, as root:'
	@echo '  make run        show perf stat and the cost of a switch, under C and under Rust'
	@echo '  make test       host tests, then guest tests on arm64 and x86_64'
	@echo '  make check      host tests only'
	@echo '  make lint       all linters, and the documentation build'
	@echo '  make bench      benchmarks, C and Rust side by side'
	@echo '  make soak       long random stress and fault injection, on debug kernels'
	@echo '  make distcheck  build and run what make dist packs; patch other point releases'
	@echo '  make systemcheck  install what make packages packs in Debian, under systemd'
	@echo
	@echo 'For work on the code:'
	@echo '  make format         format the Rust and the Python'
	@echo '  make rust-analyzer  write rust-project.json for an editor'
	@echo '  scripts/patch-tree  turn the patches into a git tree, and back'
	@echo
	@echo 'ARGS=...             options, such as --linux 6.18; try ARGS=--help'
	@echo "KSRC=PATH            a tree or tarball of Linux to use instead of Debian's"
	@echo 'RUST_PERF_CACHE=DIR  where the set-up keeps its files; default ~/.cache/rust_perf'
	@echo 'scripts/vm --help    run your own command in a guest'
