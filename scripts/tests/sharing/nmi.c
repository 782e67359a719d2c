// SPDX-License-Identifier: GPL-2.0
/* Reads from an overflow interrupt: by a sample, and by a sampler's BPF program. */
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "sharing.h"

#define PERIOD	100003L

TEST(samples_read_their_group_beside_subscribers, SHARED_OR_NOT)
{
	struct perf_event_attr attr = sampling(user_kind(0), PERIOD);
	struct tenant tenant = tenant_start("home", 0);
	int fds[] = {
		event_open(user_kind(1), tenant.cgroup, -1),
		event_open(user_kind(1), tenant.task, -1),
		event_open(user_kind(0), tenant.task, -1),
	};
	struct {
		struct perf_event_header header;
		uint64_t members, values[2];
	} *sample;
	long samples = 0;
	struct ring ring;
	int leader;

	attr.sample_type = PERF_SAMPLE_READ;
	attr.read_format = PERF_FORMAT_GROUP;
	leader = event_open(attr, tenant.task, -1);
	event_open(user_kind(1), tenant.task, leader);
	ring = ring_map(leader, 1);
	worker_spin(&tenant.worker, 20 * WORK);

	while ((sample = (void *)ring_next(&ring))) {
		CHECK_EQ(sample->header.type, PERF_RECORD_SAMPLE);
		samples++;
		CHECK_EQ(sample->values[0], samples * PERIOD);
		CHECK_EQ(sample->values[1], samples * PERIOD);
	}
	CHECK_EQ(samples, worker_cost(20 * WORK, 1) / PERIOD);
	CHECK_ALL_EXACT(fds, worker_cost(20 * WORK, 1));
}

/* What the program keeps for each event. */
struct seen {
	struct reading last;
	uint64_t highest;
	uint64_t reads;		/* that succeeded */
	uint64_t falls;		/* below the highest */
};

#define MAX_WATCHED	3
#define AT(field)	offsetof(struct seen, field)
#define INSN(op, dst, src, offset, value)	((struct bpf_insn){ op, dst, src, offset, value })
#define SET(dst, value)		INSN(BPF_ALU64 | BPF_MOV | BPF_K, dst, 0, 0, value)
#define LOAD(dst, field)	INSN(BPF_LDX | BPF_MEM | BPF_DW, dst, 6, AT(field), 0)
#define STORE(field, src)	INSN(BPF_STX | BPF_MEM | BPF_DW, 6, src, AT(field), 0)
#define ADD(field, src)		INSN(BPF_STX | BPF_ATOMIC | BPF_DW, 6, src, AT(field), BPF_ADD)
#define MAP(dst, how, fd)	INSN(BPF_LD | BPF_IMM | BPF_DW, dst, how, 0, fd)
#define MAP_OFFSET(offset)	INSN(0, 0, 0, 0, offset)

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return SYS(syscall(SYS_bpf, command, attr, sizeof(*attr)));
}

static int map_make(enum bpf_map_type type, int value_size, int entries)
{
	static union bpf_attr attr = { .key_size = sizeof(int) };

	attr.map_type = type;
	attr.value_size = value_size;
	attr.max_entries = entries;
	return bpf(BPF_MAP_CREATE, &attr);
}

static void map_access(enum bpf_cmd command, int map, int key, void *value)
{
	static union bpf_attr attr;

	attr.map_fd = map;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	bpf(command, &attr);
}

/* Has each overflow of @sampler read the events. Returns the map of what it has seen. */
static int watch(int sampler, int *fds, int count)
{
	int events = map_make(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int), count);
	int results = map_make(BPF_MAP_TYPE_ARRAY, MAX_WATCHED * sizeof(struct seen), 1);
	struct bpf_insn program[64], *end = program;
	static union bpf_attr attr;

	for (int i = 0; i < count; i++) {
		const struct bpf_insn read_one[] = {
			MAP(6, BPF_PSEUDO_MAP_VALUE, results), MAP_OFFSET(i * sizeof(struct seen)),
			MAP(1, BPF_PSEUDO_MAP_FD, events), MAP_OFFSET(0),
			SET(2, i),
			INSN(BPF_ALU64 | BPF_MOV | BPF_X, 3, 6, 0, 0),
			SET(4, sizeof(struct reading)),
			INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_perf_event_read_value),
			INSN(BPF_JMP | BPF_JNE | BPF_K, 0, 0, 8, 0),
			SET(0, 1),
			ADD(reads, 0),
			LOAD(1, last.value),
			LOAD(2, highest),
			INSN(BPF_JMP | BPF_JGE | BPF_X, 1, 2, 2, 0),
			ADD(falls, 0),
			INSN(BPF_JMP | BPF_JA, 0, 0, 1, 0),
			STORE(highest, 1),
		};

		map_access(BPF_MAP_UPDATE_ELEM, events, i, &fds[i]);
		end = mempcpy(end, read_one, sizeof(read_one));
	}
	*end++ = SET(0, 0);
	*end++ = INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);

	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (uintptr_t)program;
	attr.insn_cnt = end - program;
	attr.license = (uintptr_t)"GPL";
	SYS(ioctl(sampler, PERF_EVENT_IOC_SET_BPF, bpf(BPF_PROG_LOAD, &attr)));
	return results;
}

TEST(bpf_reads_subscribers_and_parked_events, SHARED_OR_NOT, .tag = "bpf")
{
	struct tenant busy = tenant_start("busy", 0), asleep = tenant_start("asleep", 0);
	int fds[MAX_WATCHED] = {
		event_open(user_kind(0), busy.task, -1), event_open(user_kind(0), busy.cgroup, -1),
		event_open(user_kind(0), asleep.cgroup, -1),
	};
	int sampler = event_open(sampling(user_kind(0), PERIOD), busy.task, -1);
	int results = watch(sampler, fds, MAX_WATCHED);
	long total = worker_cost(20 * WORK, 1), samples = total / PERIOD;
	struct seen seen[MAX_WATCHED];

	worker_spin(&asleep.worker, WORK);
	worker_spin(&busy.worker, 20 * WORK);
	map_access(BPF_MAP_LOOKUP_ELEM, results, 0, seen);
	for (int i = 0; i < MAX_WATCHED; i++) {
		context("event %d", i);
		CHECK_EQ(seen[i].reads, samples);
		CHECK_EQ(seen[i].last.value, i < 2 ? samples * PERIOD : JOB);
		CHECK_EQ(seen[i].last.running, seen[i].last.enabled);
		CHECK_EXACT(fds[i], i < 2 ? total : JOB);
	}
	CHECK_EQ(seen[2].last.enabled, event_read(fds[2]).enabled);
}

/* The sampler counts the kernel, so its interrupts come at every point of a switch. */
TEST(bpf_reads_in_the_middle_of_switches, SHARED_OR_NOT, .tag = "bpf")
{
	struct tenant a = tenant_start("a", 0), b = tenant_start("b", 0);
	int fds[MAX_WATCHED] = {
		event_open(user_kind(0), a.task, -1), event_open(user_kind(0), a.cgroup, -1),
		event_open(user_kind(0), b.cgroup, -1),
	};
	int sampler = event_open(sampling(of_kind(instructions(), 1), 12007), on_cpu(0), -1);
	int results = watch(sampler, fds, MAX_WATCHED);
	const long rounds = 1000;
	struct seen seen[MAX_WATCHED];
	long total = 0;

	/* With only one length of slice, the turns can keep step with the period. */
	for (long slice = 200; slice < 2000; slice += 502) {
		workers_take_turns((struct worker []){ a.worker, b.worker }, 2, slice, rounds);
		total += worker_cost(slice, rounds);
	}
	event_disable(sampler);
	map_access(BPF_MAP_LOOKUP_ELEM, results, 0, seen);
	for (int i = 0; i < MAX_WATCHED; i++) {
		context("event %d", i);
		CHECK_GT(seen[i].reads, 200);
		CHECK_EQ(seen[i].falls, 0);
		CHECK_RANGE(seen[i].highest, 1, total);
		CHECK_EQ(event_count(fds[i]), total);
	}
}
