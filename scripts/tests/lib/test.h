/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The library behind every guest test suite.
 *
 * A function here ends the running case with a message when it cannot do its
 * job. Those with "try" in their name return -1 and set errno instead.
 * Returned strings are allocated, and a case need not free them.
 */
#ifndef TEST_H
#define TEST_H

#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/types.h>
#include <unistd.h>

#define ARRAY_SIZE(array)	((int)(sizeof(array) / sizeof(*(array))))
#define __printf(fmt, first)	__attribute__((format(printf, fmt, first)))
#define __noreturn		__attribute__((noreturn))

/* In nanoseconds, which under --icount are also instructions. */
#define US	1000L
#define MS	1000000L
#define SECOND	1000000000L

/* harness.c: cases */

enum mode {
	UNLOADED = 1 << 0,
	STOCK	 = 1 << 1,
	FAIR	 = 1 << 2,
	MANUAL	 = 1 << 3,	/* starts unloaded; the case loads the module */
	LOADED	 = STOCK | FAIR,
};

struct test {
	const char *name;
	const char *file;
	void (*run)(void);
	const char *tag;	/* picks the guests of suite.toml that run it */
	unsigned int modes;	/* default: UNLOADED | LOADED */
	const char *proof;	/* counter that must grow; default: sched_ins */
	const char *params;	/* further module parameters */
	int timeout;		/* guest seconds; default: 120 */
	struct test *next;
};

void test_register(struct test *test);

#define TEST(id, ...)							\
	static void test_##id(void);					\
	static void __attribute__((constructor)) register_##id(void)	\
	{								\
		static struct test test = {				\
			.name = #id, .file = __FILE__,			\
			.run = test_##id, __VA_ARGS__			\
		};							\
		test_register(&test);					\
	}								\
	static void test_##id(void)

extern enum mode test_mode;
extern const char *test_guest;

/* The number in the environment variable @name, or @fallback. */
long test_setting(const char *name, long fallback);

/* check.c: verdicts. The first failed check ends the case. */

struct site {
	const char *file;
	int line;
};

char *format(const char *fmt, ...) __printf(1, 2);
void note(const char *fmt, ...) __printf(1, 2);
void fail_at(struct site site, const char *fmt, ...) __printf(2, 3) __noreturn;
void check_at(struct site site, const char *text, bool holds);
void check_range_at(struct site site, const char *text,
		    long double value, long double low, long double high);
void check_above_at(struct site site, const char *text,
		    long double above, long double below);
void check_near_at(struct site site, const char *text,
		   long double value, long double expected, long double tolerance);
void check_text_at(struct site site, const char *text, const char *expected, bool whole);
void check_errno_at(struct site site, const char *text, long result, int expected);
long check_call_at(struct site site, const char *text, long result);

/* Says what the case is doing. Printed only if a check then fails. */
void context(const char *fmt, ...) __printf(1, 2);

#define HERE			((struct site){ __FILE__, __LINE__ })
#define FAIL(...)		fail_at(HERE, __VA_ARGS__)
#define CHECK(cond)		check_at(HERE, #cond, cond)
#define CHECK_RANGE(v, lo, hi)	check_range_at(HERE, #v, v, lo, hi)
#define CHECK_NEAR(v, to, by)	check_near_at(HERE, #v, v, to, by)
#define CHECK_EQ(v, to)		check_near_at(HERE, #v, v, to, 0)
#define CHECK_GE(v, lo)		check_range_at(HERE, #v, v, lo, __builtin_inf())
#define CHECK_LE(v, hi)		check_range_at(HERE, #v, v, -__builtin_inf(), hi)
#define CHECK_GT(a, b)		check_above_at(HERE, #a " > " #b, a, b)
#define CHECK_LT(a, b)		check_above_at(HERE, #a " < " #b, b, a)
#define CHECK_STR(text, is)	check_text_at(HERE, text, is, true)
#define CHECK_HAS(text, part)	check_text_at(HERE, text, part, false)
#define CHECK_ERRNO(call, err)	check_errno_at(HERE, #call, call, err)
#define SYS(call)		check_call_at(HERE, #call, call)

/* file.c */

/* The whole file, less its final newline. */
char *file_read(const char *path);
void file_write(const char *path, const char *text);
int file_try_write(const char *path, const char *text);
/* What follows @key and any colon or blanks on the line that starts with it. */
char *text_field(const char *text, const char *key);
/* Output and errors of "sh -c @command". With no @status, it must succeed. */
char *run_shell(const char *command, int *status);

/* event.c */

struct target {
	int pid;
	int cpu;
	unsigned long flags;
};

struct reading {
	uint64_t value;
	uint64_t enabled;
	uint64_t running;
};

#define SELF	on_task(0, -1)
struct target on_task(pid_t pid, int cpu);
struct target on_cpu(int cpu);
struct target in_cgroup(const char *path, int cpu);

/* Enabled, counting, and in the read format of struct reading. */
struct perf_event_attr hw_event(uint64_t config);
struct perf_event_attr sw_event(uint64_t config);
struct perf_event_attr instructions(void);
struct perf_event_attr user_instructions(void);
struct perf_event_attr pinned(struct perf_event_attr attr);
struct perf_event_attr exclusive(struct perf_event_attr attr);
struct perf_event_attr inherited(struct perf_event_attr attr);
struct perf_event_attr disabled(struct perf_event_attr attr);

/* @leader is -1 for a group of its own. */
int event_open(struct perf_event_attr attr, struct target target, int leader);
int event_try(struct perf_event_attr attr, struct target target, int leader);
/* @attr and each next_kind(), of which the leader alone is pinned, exclusive or disabled. */
int group_open(struct perf_event_attr attr, struct target target, int size);
/* @attr and each next_kind(), each a group of its own. */
void events_open(int *fds, int count, struct perf_event_attr attr, struct target target);
void events_close(const int *fds, int count);
void event_enable(int fd);
void event_disable(int fd);
void event_reset(int fd);
/* Every event that the caller opened, with no user instruction between any two. */
void events_enable_all(void);
void events_disable_all(void);
uint64_t event_id(int fd);
struct reading event_read(int fd);
/* What the event gained since @last, which is then brought up to date. */
struct reading event_delta(int fd, struct reading *last);
uint64_t event_count(int fd);
/* The sum of the counts of @count events. */
uint64_t events_total(const int *fds, int count);
/* The same, if each has counted. A full PMU gives the same sum whether or not it rotates. */
uint64_t rotated_total(const int *fds, int count);
bool event_in_error(int fd);
/* Whether the event is on the PMU at this moment. */
bool event_is_running(int fd);
/* time_running / time_enabled */
double share_of(struct reading reading);

/*
 * pmu.c: each kind of core has its own PMU. A function that takes no CPU means
 * that of CPU 0, which also gets the events that name neither a PMU nor a CPU.
 */

/* How many instructions() events the PMU holds at once. */
int pmu_counters(void);
/* How many unlike() events it holds: on Intel, one less. */
int general_counters(void);
int general_counters_on(int cpu);
/* The PMU's sysfs file @name, or NULL without a PMU. */
char *pmu_file(const char *name);
char *pmu_file_of(const char *name, int cpu);
/* The hardware or raw event @attr, for the PMU of @cpu alone. */
struct perf_event_attr for_pmu_of(struct perf_event_attr attr, int cpu);
/* Whether @attr gives an event by its number on one of the PMUs. */
bool is_raw(struct perf_event_attr attr);
/* Of every PMU. */
void set_mux_interval(int ms);

/*
 * kind.c: each kind is another event to the driver, and takes a general counter.
 * Our QEMU counts instructions on all of them; other machines do not.
 */

#define EVENT_KINDS	750

/* @attr with another event. The kinds repeat after EVENT_KINDS. */
struct perf_event_attr of_kind(struct perf_event_attr attr, int kind);
/* The first kind that this process has not used. Open one result twice for twins. */
struct perf_event_attr unlike(struct perf_event_attr attr);
/* The kind after that of @attr. An event that is of no kind stays as it is. */
struct perf_event_attr next_kind(struct perf_event_attr attr);

/* ring.c */

struct ring {
	struct perf_event_mmap_page *page;
	size_t length;
	void *record;
};

/* @pages of data: a power of two, or 0 for the user page alone. */
struct ring ring_map(int fd, int pages);
void ring_unmap(struct ring *ring);
/* Consumes one record, valid until the next call. NULL when there is none. */
struct perf_event_header *ring_next(struct ring *ring);
/* Consumes every record and counts those of @type. */
long ring_count(struct ring *ring, unsigned int type);

/* cgroup.c */

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define CGROUP_TESTS	CGROUP_ROOT "/rust_perf_test"

/* Makes "a/b/c" and its parents under CGROUP_TESTS, and returns its path. */
char *cgroup_make(const char *fmt, ...) __printf(1, 2);
/* @pid 0 is the caller. */
void cgroup_join(const char *path, pid_t pid);
void cgroup_remove_all(void);

/* work.c */

/* Runs exactly @count instructions, an even number, plus a constant. */
void spin(long count);
/* Stays on the CPU for @ns of guest time. */
void spin_for(long ns);
uint64_t now_ns(void);
void sleep_ns(long ns);
/* The period of the scheduler's tick. */
long tick_ns(void);
void pin_to_cpu(int cpu);
/* Keeps kernel threads and time slices from preempting the caller and its children. */
void run_realtime(void);
/* Becomes an unprivileged user. */
void become_user(uid_t uid);
/* CPUs present, whether online or not. */
int cpu_count(void);
void cpu_set_online(int cpu, bool online);
/* Makes RCU's grace periods short, until rcu_restore(). */
void rcu_expedite(void);
void rcu_restore(void);
/* Takes @count page faults in user mode. */
void touch_pages(int count);
/* Runs @fn in a child process, where checks work as in the case. */
pid_t spawn(void (*fn)(void *), void *arg);
/* Waits for the child, and fails the case if the child failed. */
void join(pid_t pid);
/* Zeroed memory that children share with the caller. */
void *shared_alloc(size_t size);

/* worker.c: a process that sleeps until it is given work. */

struct worker {
	pid_t pid;
	int jobs;
	int done;
	int stat;	/* /proc/PID/stat */
};

/* @cgroup may be NULL. The worker has taken its first page faults on return. */
struct worker worker_start(const char *cgroup, int cpu);
/* Starts @rounds of spin(@count), each followed by sched_yield(). */
void worker_post(struct worker *worker, long count, long rounds);
void worker_wait(struct worker *worker);
/* One round, waited for. */
void worker_spin(struct worker *worker, long count);
/* The same job for each of @count workers at once, waited for. */
void workers_take_turns(struct worker *workers, int count, long slice, long rounds);
/* Migrates it, asleep or in mid-job. */
void worker_move(struct worker *worker, int cpu);
void worker_stop(struct worker *worker);
/* The exact user instructions of one job under --icount, as the C scheduler counts them. */
long worker_cost(long count, long rounds);
/* Called once by the harness, before it first loads the module. */
void worker_calibrate(void);

/* rng.c: the same numbers from the same seed, everywhere. */

struct rng {
	uint64_t state;
};

uint64_t rng_next(struct rng *rng);
int rng_below(struct rng *rng, int limit);
bool rng_percent(struct rng *rng, int percent);

/* module.c */

#define MODULE_SYSFS	"/sys/kernel/rust_perf"
#define MODULE_DEBUGFS	"/sys/kernel/debug/rust_perf"

void module_load(const char *params);
int module_try_load(const char *params);
void module_unload(void);
bool module_is_loaded(void);
/* Files of MODULE_SYSFS. */
char *module_get(const char *name);
void module_set(const char *name, const char *value);
int module_try_set(const char *name, const char *value);
/* One counter of "stats". */
uint64_t module_stat(const char *name);
/* Fails the case unless the module is attached and @counter is above 0. */
void module_prove(const char *counter);

/* totals.c: the setting cgroup_events, and each cgroup's perf_event.stat */

#define MAX_LISTED	16

struct totals {
	int count;
	char names[MAX_LISTED][32];
	struct reading of[MAX_LISTED];
};

/* @list may be empty. */
void list_events(const char *list);
/* The names of @count kinds from @first on, each with @modifier, and commas between them. */
char *kind_names(int first, int count, const char *modifier);
char *totals_path(const char *cgroup);
/* From the start of the open file. A malformed line ends the case even here. */
int totals_try_read(int fd, struct totals *totals);
struct totals totals_read(const char *cgroup);
/* The line of one event. */
struct reading total_of(const char *cgroup, const char *name);
/* Fails the case if a figure has fallen, or if more time ran than was enabled. */
void check_total_follows(struct reading before, struct reading after);

/* log.c */

/* What the kernel has logged since the last call. */
char *new_log(void);

/* inject.c */

#define UNKNOWN_NMI	"unknown_nmi_error"

/* Has scripts/vm excuse one later warning of the kernel's @function. */
void expect_warning(const char *function);
/* model_pmu_spurious_interrupt(), without failing the guest if the kernel finds no cause. */
void inject_spurious_interrupt(uint64_t status);

/* failslab.c: needs the debug kernel */

/* Has the task's @nth slab allocation from now fail. Returns a trigger for the next function. */
int allocation_fail(pid_t pid, int nth);
/* Disarms and closes @trigger. */
bool allocation_has_failed(int trigger);

/* leak.c */

/* Fails the case if the kernel has leaked memory. It must have booted with kmemleak=on. */
void check_no_leak(void);

#endif /* TEST_H */
