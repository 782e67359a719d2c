// SPDX-License-Identifier: GPL-2.0
/* Each event gets the same side-band records from the module as from C. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "pair.h"

#define LISTENERS	60
#define KINDS		8

struct listener {
	int fd;
	char *description;
	struct ring ring;
};

/* The process that causes the records, each time it is cued. */
struct subject {
	pid_t pid;
	int cues[2];
	int replies[2];
};

static void report_and_wait(struct subject *subject)
{
	char cue;

	SYS(write(subject->replies[1], "", 1));
	SYS(read(subject->cues[0], &cue, 1));
}

static void run_true(void *unused)
{
	SYS(execlp("true", "true", NULL));
}

/* One record of each kind, on each CPU. */
static void make_records(void)
{
	for (int cpu = 0; cpu < 2; cpu++) {
		pin_to_cpu(cpu);
		prctl(PR_SET_NAME, cpu ? "second" : "first");
		for (int exec = 0; exec < 2; exec++)
			munmap(mmap(NULL, 1, PROT_READ | (exec ? PROT_EXEC : 0),
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
		SYS(unshare(CLONE_NEWNS));
		SYS(rmdir(cgroup_make("passing")));
		join(spawn(run_true, NULL));
	}
}

static void live(void *arg)
{
	struct subject *subject = arg;

	cgroup_join(cgroup_make("home"), 0);
	for (;;) {
		report_and_wait(subject);
		make_records();
	}
}

static void await_subject(struct subject *subject)
{
	char reply;

	SYS(read(subject->replies[0], &reply, 1));
	sleep_ns(MS);
}

static void cue_subject(struct subject *subject)
{
	SYS(write(subject->cues[1], "", 1));
	await_subject(subject);
}

static struct perf_event_attr listening_for(int kind, bool hardware)
{
	struct perf_event_attr attr = hardware ? unlike(instructions()) :
						 sw_event(PERF_COUNT_SW_DUMMY);

	attr.mmap = kind == 0;
	attr.mmap2 = kind == 1;
	attr.mmap_data = kind == 2;
	attr.comm = kind == 3;
	attr.task = kind == 4;
	attr.namespaces = kind == 5;
	attr.cgroup = kind == 6;
	return attr;
}

static struct listener listen_at_random(struct rng *rng, pid_t pid)
{
	int kind = rng_below(rng, KINDS), place = rng_below(rng, 5), cpu = rng_below(rng, 2);
	struct perf_event_attr attr = listening_for(kind, rng_percent(rng, 50));
	struct target target = place == 0 ? on_task(pid, -1) : place < 4 ? on_task(pid, cpu) :
			       in_cgroup(cgroup_make("home"), cpu);
	int leader = -1, fd;

	attr.inherit = place == 1;
	if (rng_percent(rng, 30)) {
		struct perf_event_attr deaf = unlike(instructions());

		deaf.inherit = attr.inherit;
		leader = event_open(deaf, target, -1);
	}
	attr.disabled = rng_percent(rng, 15);
	fd = event_open(attr, target, leader);
	if (leader >= 0 && rng_percent(rng, 50))
		close(leader);
	return (struct listener){
		.fd = fd,
		.ring = ring_map(fd, 4),
		.description = format("kind %d, place %d, CPU %d", kind, place, cpu),
	};
}

/* What does not change from run to run: pids and addresses do. */
static char *drain(struct listener *listener, unsigned int *types)
{
	struct perf_event_header *record;
	char *trace = listener->description;

	while ((record = ring_next(&listener->ring))) {
		const char *name = record->type == PERF_RECORD_COMM ? (char *)record + 16 :
				   record->type == PERF_RECORD_MMAP ? (char *)record + 40 : "";

		*types |= 1 << record->type;
		trace = format("%s; %u/%x/%u %s", trace, record->type, record->misc, record->size,
			       name);
	}
	return trace;
}

/* Loads the module with @params, if any, when half of the listeners are open. */
static unsigned int record_scene(uint64_t seed, const char *params, char **traces)
{
	struct listener listeners[LISTENERS];
	struct rng rng = { seed };
	struct subject subject;
	unsigned int types = 0;

	SYS(pipe(subject.cues));
	SYS(pipe(subject.replies));
	subject.pid = spawn(live, &subject);
	await_subject(&subject);
	for (int i = 0; i < LISTENERS; i++) {
		if (params && i == LISTENERS / 2)
			module_load(params);
		listeners[i] = listen_at_random(&rng, subject.pid);
	}
	cue_subject(&subject);

	for (int i = 0; i < LISTENERS; i++) {
		traces[i] = drain(&listeners[i], &types);
		if (i % 4 == 0) {
			ring_unmap(&listeners[i].ring);
			close(listeners[i].fd);
			listeners[i] = listen_at_random(&rng, subject.pid);
		} else if (i % 4 == 1) {
			event_disable(listeners[i].fd);
		} else {
			event_enable(listeners[i].fd);
		}
	}
	cue_subject(&subject);

	for (int i = 0; i < LISTENERS; i++) {
		traces[i] = format("%s\n%s", traces[i], drain(&listeners[i], &types));
		ring_unmap(&listeners[i].ring);
		close(listeners[i].fd);
	}
	return types;
}

TEST(side_band_records_are_those_of_c, .tag = "smp", .modes = MANUAL)
{
	static const char *const policies[] = { "policy=stock", "policy=fair" };
	static const int wanted[] = {
		PERF_RECORD_MMAP, PERF_RECORD_MMAP2, PERF_RECORD_COMM, PERF_RECORD_FORK,
		PERF_RECORD_EXIT, PERF_RECORD_NAMESPACES, PERF_RECORD_CGROUP,
	};
	char *expected[LISTENERS], *got[LISTENERS];
	long first = test_setting("SEED", 1);
	unsigned int types = 0;

	for (long seed = first; seed < first + test_setting("SEEDS", 4); seed++) {
		types |= record_scene(seed, NULL, expected);
		record_scene(seed, policies[seed % 2], got);
		module_prove("sideband_walks");
		module_unload();
		context("SEED=%ld", seed);
		for (int i = 0; i < LISTENERS; i++)
			CHECK_STR(got[i], expected[i]);
	}
	for (int i = 0; i < ARRAY_SIZE(wanted); i++)
		CHECK(types & 1 << wanted[i]);
}

TEST(switch_records_reach_the_event_of_their_cpu, .tag = "smp", .proof = "sideband_walks")
{
	struct perf_event_attr attr = sw_event(PERF_COUNT_SW_CONTEXT_SWITCHES);
	struct worker worker = worker_start(NULL, 1);
	struct ring rings[3];
	int fds[3];

	attr.context_switch = 1;
	for (int i = 0; i < 3; i++) {
		fds[i] = event_open(attr, on_task(worker.pid, i - 1), -1);
		rings[i] = ring_map(fds[i], 4);
	}
	for (int i = 0; i < 20; i++)
		worker_spin(&worker, 1000);
	CHECK_GE(event_count(fds[0]), 20);
	CHECK_EQ(event_count(fds[1]), 0);
	/* One record for going out and one for coming in. */
	for (int i = 0; i < 3; i++)
		CHECK_EQ(ring_count(&rings[i], PERF_RECORD_SWITCH), 2 * event_count(fds[i]));
}
