// SPDX-License-Identifier: GPL-2.0
/* Operations on the tasks and cgroups that the events watch. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "model.h"
#include "stress.h"

#define TURNS 6

const char *cgroup_path(int cgroup)
{
	static const char *const paths[CGROUPS] = {
		CGROUP_ROOT, CGROUP_TESTS, CGROUP_TESTS "/a", CGROUP_TESTS "/b",
		CGROUP_TESTS "/a/x", CGROUP_TESTS "/a/y", CGROUP_TESTS "/b/x", CGROUP_TESTS "/a/x/z",
	};

	return paths[cgroup];
}

static void work(struct rng *rng)
{
	switch (rng_below(rng, 8)) {
	case 0:
		touch_pages(2);
		break;
	case 1:
		munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
		break;
	case 2:
		prctl(PR_SET_NAME, "stress");
		break;
	case 3:
		sleep_ns(rng_below(rng, MS));
		break;
	case 4:
		spin(2 * rng_below(rng, 200 * US));
		break;
	default:
		sched_yield();
	}
}

void op_work(struct user *user, struct event *unused)
{
	work(&user->rng);
#ifdef __x86_64__
	if (user->arena->emulated && user->arena->has_rdt)
		model_rdt_traffic(rng_below(&user->rng, 4096), rng_below(&user->rng, 4096));
#endif
}

/* Mostly to one CPU, which may be offline; sometimes to any. */
void op_migrate(struct user *user, struct event *unused)
{
	int only = rng_below(&user->rng, user->arena->cpus + 1);
	cpu_set_t set = {};

	for (int cpu = 0; cpu < user->arena->cpus; cpu++)
		if (cpu == only || only == user->arena->cpus)
			CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void *short_life(void *arg)
{
	struct rng rng = *(struct rng *)arg;

	for (int i = rng_below(&rng, 5); i; i--)
		work(&rng);
	return NULL;
}

static void child_life(void *arg)
{
	short_life(arg);
}

/* Leaves @event empty if the kernel refuses it. */
static void open_on_child(struct user *user, struct event *event)
{
	event->attr.inherit_stat = 0;
	event->last_stay = load(user->arena->stay);
	event->may_stall = true;
	event->fd = event_try(event->attr, event->target, event->leader ? event->leader->fd : -1);
	if (event->fd < 0)
		event->fd = 0;
}

/* The parent changes events, one of them on the child, while the child lives and dies. */
void op_fork(struct user *user, struct event *slot)
{
	struct rng rng = { rng_next(&user->rng) };
	pid_t child = spawn(child_life, &rng);
	struct event event = { .target = on_task(child, -1) };

	choose_attr(user, &event);
	open_on_child(user, &event);
	op_open(user, slot);
	work(&user->rng);
	join(child);
	if (event.fd)
		op_close(user, &event);
}

static void exec_when_told(void *arg)
{
	int *gate = arg;
	char nothing;

	close(gate[1]);
	SYS(read(gate[0], &nothing, 1));
	SYS(execlp("true", "true", NULL));
}

/* The exec of a child removes or enables some members of a group on it. */
void op_exec(struct user *user, struct event *unused)
{
	struct perf_event_attr lifelong = sw_event(PERF_COUNT_SW_DUMMY);
	struct event group[3] = {};
	uint64_t lifetime;
	int gate[2], clock;
	pid_t child;

	SYS(pipe(gate));
	child = spawn(exec_when_told, gate);
	for (struct event *event = group; event < group + ARRAY_SIZE(group); event++) {
		int fate = rng_below(&user->rng, 5);

		event->target = on_task(child, -1);
		event->leader = group->fd && rng_percent(&user->rng, 60) ? group : NULL;
		choose_attr(user, event);
		event->attr.remove_on_exec = fate < 2;
		event->attr.disabled = event->attr.enable_on_exec = fate > 2;
		open_on_child(user, event);
	}
	lifelong.exclude_kernel = 1;
	clock = event_open(lifelong, on_task(child, -1), -1);
	events_close(gate, 2);
	join(child);

	/* This clock started last, so an event with less time than it was cut short. */
	lifetime = event_read(clock).enabled;
	close(clock);
	for (struct event *event = group; event < group + ARRAY_SIZE(group); event++) {
		if (!event->fd)
			continue;
		op_read(user, event);
		if (event->attr.enable_on_exec && event->last.enabled)
			tally(user->arena, ENABLED_ON_EXEC);
		if (event->attr.remove_on_exec && !event->attr.pinned &&
		    event->last.enabled && event->last.enabled < lifetime)
			tally(user->arena, REMOVED_ON_EXEC);
		op_close(user, event);
	}
}

static void *take_turns(void *unused)
{
	for (int i = 0; i < TURNS; i++)
		sched_yield();
	return NULL;
}

static void run_beside_thread(struct user *user, struct event *slot, void *(*life)(void *))
{
	struct rng rng = { rng_next(&user->rng) }, own = { rng_next(&user->rng) };
	pthread_t thread;

	CHECK_EQ(pthread_create(&thread, NULL, life, &rng), 0);
	life(&own);
	if (slot->fd)
		op_ioctl(user, slot);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

/* A record names the copy of the event that wrote it. In a swap, one copy serves both tasks. */
static void tally_swaps(struct arena *arena, struct ring *ring)
{
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t stream_id;
	} *record, last = {};

	while ((record = (void *)ring_next(ring))) {
		if (record->header.type != PERF_RECORD_SWITCH)
			continue;
		if (record->stream_id == last.stream_id && record->tid != last.tid)
			tally(arena, SWAPS);
		last = *record;
	}
}

/* The core swaps the contexts of clones if one follows the other on a CPU. */
static void swap_contexts(struct user *user, struct event *slot)
{
	struct perf_event_attr switches = inherited(sw_event(PERF_COUNT_SW_DUMMY));
	cpu_set_t allowed, here = {};
	int cpu = sched_getcpu(), fd;
	struct ring ring;

	switches.context_switch = 1;
	switches.sample_id_all = 1;
	switches.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_STREAM_ID;
	fd = event_open(switches, on_task(0, cpu), -1);
	ring = ring_map(fd, 1);

	/* Either change is refused if its CPUs have just gone. */
	SYS(sched_getaffinity(0, sizeof(allowed), &allowed));
	CPU_SET(cpu, &here);
	sched_setaffinity(0, sizeof(here), &here);
	run_beside_thread(user, slot, take_turns);
	sched_setaffinity(0, sizeof(allowed), &allowed);

	tally_swaps(user->arena, &ring);
	ring_unmap(&ring);
	close(fd);
}

void op_thread(struct user *user, struct event *slot)
{
	if (makes_clones(user, 0) && !user->burst_left)
		swap_contexts(user, slot);
	else
		run_beside_thread(user, slot, short_life);
}

/* Other users do the same at the same time, so each of these may fail. */
void op_cgroup(struct user *user, struct event *unused)
{
	int cgroup = rng_below(&user->rng, CGROUPS), choice = rng_below(&user->rng, 10);
	char *procs = format("%s/cgroup.procs", cgroup_path(cgroup));

	if (choice < 2 && cgroup >= LASTING_CGROUPS) {
		if (!rmdir(cgroup_path(cgroup)))
			tally(user->arena, CGROUPS_REMOVED);
	} else {
		if (!mkdir(cgroup_path(cgroup), 0755))
			tally(user->arena, CGROUPS_MADE);
		if (choice < 6)
			file_try_write(procs, "0");
	}
	free(procs);
}

/* Whether this process's event is sure to be one that prctl() has disabled. */
static bool obeys_prctl(const struct event *event)
{
	/* A copy in another's child may be made meanwhile, or be all that a swap has left. */
	return event->fd && !event->attr.inherit;
}

/* Linux drops the disable of a CPU's event while the CPU is offline. Its time runs on later. */
static long cpu_away(struct arena *arena, const struct event *event)
{
	bool of_cpu = event->fd && (event->target.flags || event->target.pid < 0);

	return of_cpu ? load(arena->away[event->target.cpu]) : 0;
}

void op_prctl(struct user *user, struct event *slot)
{
	long away = cpu_away(user->arena, slot);
	uint64_t enabled;
	bool stayed;

	events_disable_all();
	if (!obeys_prctl(slot)) {
		work(&user->rng);
		events_enable_all();
		return;
	}
	op_read(user, slot);
	enabled = slot->last.enabled;
	work(&user->rng);
	op_read(user, slot);
	stayed = !(away % 2) && away == cpu_away(user->arena, slot);
	if (stayed)
		CHECK_EQ(slot->last.enabled, enabled);
	events_enable_all();
	op_read(user, slot);
	if (stayed && slot->last.enabled > enabled)
		tally(user->arena, PRCTL_STOPS);
}
