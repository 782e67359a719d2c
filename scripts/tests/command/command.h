/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COMMAND_H
#define COMMAND_H

#include "test.h"

#define USER	1000
/* Our QEMU counts both on any PMU. */
#define LIST	"instructions:u,cycles:u"

/* The output and the errors of rust-perf with these arguments. It must succeed. */
char *rust_perf(const char *fmt, ...) __printf(1, 2);
/* The same, but it must end with status 1. */
char *rust_perf_fails(const char *fmt, ...) __printf(1, 2);
/* The arguments that ask about @pid for a few multiplexing intervals. */
char *why(pid_t pid);

/* How often @part is in @text. */
int occurrences(const char *text, const char *part);
/* The number after the first @key in @text. */
double number_after(const char *text, const char *key);
/* How rust-perf names the caller. */
char *own_name(void);
/* A worker that runs until the case ends. */
struct worker busy_worker(const char *cgroup, int cpu);

#endif /* COMMAND_H */
