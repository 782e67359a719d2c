/* SPDX-License-Identifier: GPL-2.0 */
/* Shims for what every part of the module needs. */
#ifndef RUST_PERF_CORE_H
#define RUST_PERF_CORE_H

#include <linux/perf_event.h>
#include <linux/seq_file.h>
#include <linux/types.h>

#ifndef CONFIG_PERF_HOOKS
#error "rust_perf needs a kernel with its hook patches and CONFIG_PERF_HOOKS=y"
#endif

#if defined(CONFIG_ARM64) && !defined(CONFIG_ARM_PMUV3)
#error "on arm64, rust_perf needs a kernel with CONFIG_ARM_PMUV3=y"
#endif

#ifdef CONFIG_CPU_BIG_ENDIAN
#error "rust_perf cannot work with CONFIG_CPU_BIG_ENDIAN"
#endif

/* stats.c */
#define RUST_PERF_STATS 120

u64 *rust_perf_local_stats(void);
void rust_perf_stat_inc(unsigned int index);
u64 rust_perf_stat_sum(unsigned int index);

/* files.c */
enum rust_perf_file {
	RUST_PERF_FILE_STATE,
	RUST_PERF_FILE_STATS,
	RUST_PERF_FILE_ROTATION,
	RUST_PERF_FILE_POLICY,
	RUST_PERF_FILE_TASK_SHARE,
	RUST_PERF_FILE_CHECK,
	RUST_PERF_FILE_SHARING,
	RUST_PERF_FILE_CGROUP_EVENTS,
	RUST_PERF_FILE_EVENTS,
	RUST_PERF_FILE_COUNTERS,
	RUST_PERF_FILE_SIZES,
	RUST_PERF_FILE_FAIL,
};

int rust_perf_files_create(void);
void rust_perf_files_remove(void);

/* Defined in Rust. @file is an enum rust_perf_file. */
int rust_perf_file_show(unsigned int file, struct seq_file *m);
int rust_perf_file_store(unsigned int file, const char *text, size_t length);

#endif
