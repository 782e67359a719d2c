// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <sys/klog.h>

#include "sampler.h"

#define RING_PAGES		128
#define SYSLOG_READ_ALL		3
#define SYSLOG_SIZE_BUFFER	10

struct sampler sampler_open(struct perf_event_attr attr, long period, struct target target,
			    int leader)
{
	struct sampler sampler = { .period = period };

	attr.sample_period = period;
	attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ;
	attr.disabled = leader < 0;
	sampler.fd = event_open(attr, target, leader);
	sampler.ring = ring_map(sampler.fd, RING_PAGES);
	return sampler;
}

struct sampler sampler_on_self(struct perf_event_attr attr, long period)
{
	forbid_throttling();
	return sampler_open(attr, period, SELF, -1);
}

void sampler_close(struct sampler *sampler)
{
	ring_unmap(&sampler->ring);
	SYS(close(sampler->fd));
}

struct perf_event_header *sampler_next(struct sampler *sampler)
{
	struct perf_event_header *record = ring_next(&sampler->ring);

	switch (record ? record->type : 0) {
	case PERF_RECORD_SAMPLE:
		sampler->samples++;
		sampler->last_period = ((struct sample *)record)->period;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		sampler->lost += *(uint64_t *)(record + 1);
		break;
	case PERF_RECORD_THROTTLE:
		sampler->throttles++;
		break;
	case PERF_RECORD_LOST:
		FAIL("the ring buffer is too small for this case");
	}
	return record;
}

void sampler_drain(struct sampler *sampler)
{
	while (sampler_next(sampler))
		;
}

void sampler_run(struct sampler *sampler, long instructions)
{
	event_enable(sampler->fd);
	spin(instructions);
	event_disable(sampler->fd);
}

void sampler_check_complete(struct sampler *sampler, int tolerance)
{
	long periods = event_read(sampler->fd).value / sampler->period;

	sampler_drain(sampler);
	CHECK_GT(periods, tolerance);
	CHECK_EQ(sampler->throttles, 0);
	CHECK_NEAR(sampler->samples + sampler->lost, periods, tolerance);
}

void limit_sample_rate(long per_second)
{
	/* The rate can be set only while the kernel is free to adjust it. */
	file_write("/proc/sys/kernel/perf_cpu_time_max_percent", "25");
	file_write("/proc/sys/kernel/perf_event_max_sample_rate", format("%ld", per_second));
	file_write("/proc/sys/kernel/perf_cpu_time_max_percent", "0");
}

void forbid_throttling(void)
{
	limit_sample_rate(SECOND);
}

int unknown_nmis(void)
{
	int size = SYS(klogctl(SYSLOG_SIZE_BUFFER, NULL, 0)), count = 0;
	char *log = calloc(size + 1, 1);

	SYS(klogctl(SYSLOG_READ_ALL, log, size));
	for (char *at = log; (at = strstr(at, "NMI received for unknown reason")); at++)
		count++;
	free(log);
	return count;
}

bool guest_is(const char *prefix)
{
	return !strncmp(test_guest, prefix, strlen(prefix));
}

static int msr_file(void)
{
	static int fd = -1;

	if (fd < 0)
		fd = SYS(open("/dev/cpu/0/msr", O_RDWR));
	return fd;
}

uint64_t msr_read(uint32_t msr)
{
	uint64_t value;

	SYS(pread(msr_file(), &value, sizeof(value), msr));
	return value;
}

void msr_write(uint32_t msr, uint64_t value)
{
	SYS(pwrite(msr_file(), &value, sizeof(value), msr));
}
