// SPDX-License-Identifier: GPL-2.0
/* perf_event_open(2). */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "test.h"

struct target on_task(pid_t pid, int cpu)
{
	return (struct target){ .pid = pid, .cpu = cpu };
}

struct target on_cpu(int cpu)
{
	return on_task(-1, cpu);
}

struct target in_cgroup(const char *path, int cpu)
{
	int fd = SYS(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

	return (struct target){ .pid = fd, .cpu = cpu, .flags = PERF_FLAG_PID_CGROUP };
}

static struct perf_event_attr event_of(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = { .type = type, .size = sizeof(attr), .config = config };

	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	return attr;
}

struct perf_event_attr hw_event(uint64_t config)
{
	return event_of(PERF_TYPE_HARDWARE, config);
}

struct perf_event_attr sw_event(uint64_t config)
{
	return event_of(PERF_TYPE_SOFTWARE, config);
}

struct perf_event_attr instructions(void)
{
	return hw_event(PERF_COUNT_HW_INSTRUCTIONS);
}

struct perf_event_attr user_instructions(void)
{
	struct perf_event_attr attr = instructions();

	attr.exclude_kernel = 1;
	attr.exclude_hv = 1;
	return attr;
}

struct perf_event_attr pinned(struct perf_event_attr attr)
{
	attr.pinned = 1;
	return attr;
}

struct perf_event_attr exclusive(struct perf_event_attr attr)
{
	attr.exclusive = 1;
	return attr;
}

struct perf_event_attr inherited(struct perf_event_attr attr)
{
	attr.inherit = 1;
	return attr;
}

struct perf_event_attr disabled(struct perf_event_attr attr)
{
	attr.disabled = 1;
	return attr;
}

int event_try(struct perf_event_attr attr, struct target target, int leader)
{
	return syscall(SYS_perf_event_open, &attr, target.pid, target.cpu, leader,
		       target.flags | PERF_FLAG_FD_CLOEXEC);
}

int event_open(struct perf_event_attr attr, struct target target, int leader)
{
	int fd = event_try(attr, target, leader);

	if (fd < 0)
		FAIL("perf_event_open(type %u, config %#llx, pid %d, cpu %d, leader %d): %m",
		     attr.type, attr.config, target.pid, target.cpu, leader);
	return fd;
}

int group_open(struct perf_event_attr attr, struct target target, int size)
{
	int leader = event_open(attr, target, -1);

	attr.pinned = 0;
	attr.exclusive = 0;
	attr.disabled = 0;
	for (int i = 1; i < size; i++) {
		attr = next_kind(attr);
		event_open(attr, target, leader);
	}
	return leader;
}

void events_open(int *fds, int count, struct perf_event_attr attr, struct target target)
{
	for (int i = 0; i < count; i++) {
		if (i)
			attr = next_kind(attr);
		fds[i] = event_open(attr, target, -1);
	}
}

void events_close(const int *fds, int count)
{
	for (int i = 0; i < count; i++)
		SYS(close(fds[i]));
}

void event_enable(int fd)
{
	SYS(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0));
}

void event_disable(int fd)
{
	SYS(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0));
}

void event_reset(int fd)
{
	SYS(ioctl(fd, PERF_EVENT_IOC_RESET, 0));
}

void events_enable_all(void)
{
	SYS(prctl(PR_TASK_PERF_EVENTS_ENABLE));
}

void events_disable_all(void)
{
	SYS(prctl(PR_TASK_PERF_EVENTS_DISABLE));
}

uint64_t event_id(int fd)
{
	uint64_t id;

	SYS(ioctl(fd, PERF_EVENT_IOC_ID, &id));
	return id;
}

struct reading event_read(int fd)
{
	struct reading reading;

	if (SYS(read(fd, &reading, sizeof(reading))) != sizeof(reading))
		FAIL("the event with descriptor %d is in error", fd);
	return reading;
}

struct reading event_delta(int fd, struct reading *last)
{
	struct reading before = *last;

	*last = event_read(fd);
	return (struct reading){
		.value = last->value - before.value,
		.enabled = last->enabled - before.enabled,
		.running = last->running - before.running,
	};
}

uint64_t event_count(int fd)
{
	return event_read(fd).value;
}

uint64_t events_total(const int *fds, int count)
{
	uint64_t total = 0;

	for (int i = 0; i < count; i++)
		total += event_count(fds[i]);
	return total;
}

uint64_t rotated_total(const int *fds, int count)
{
	for (int i = 0; i < count; i++)
		if (!event_count(fds[i]))
			FAIL("event %d of %d has not had a turn", i, count);
	return events_total(fds, count);
}

bool event_in_error(int fd)
{
	struct reading reading;

	return !SYS(read(fd, &reading, sizeof(reading)));
}

bool event_is_running(int fd)
{
	struct reading last = event_read(fd);

	return event_delta(fd, &last).running;
}

double share_of(struct reading reading)
{
	return (double)reading.running / reading.enabled;
}
