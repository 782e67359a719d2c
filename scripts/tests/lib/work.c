// SPDX-License-Identifier: GPL-2.0
/* Work of known length, and the processes and CPUs that do it. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "test.h"

#define CPU_SYSFS "/sys/devices/system/cpu"
#define RCU_EXPEDITED "/sys/kernel/rcu_expedited"

/*
 * An emulator pays for each branch, so most of the count goes into blocks of
 * 64 instructions. Both loops run at least once and nothing else branches,
 * which keeps the constant the same for every count.
 */
void spin(long count)
{
	long blocks = count / 64 + 1, pairs = count % 64 / 2 + 1;

#ifdef __aarch64__
	asm volatile("1: .rept 62\n nop\n .endr\n sub %0, %0, #1\n cbnz %0, 1b\n"
		     "2: sub %1, %1, #1\n cbnz %1, 2b"
		     : "+r"(blocks), "+r"(pairs));
#else
	asm volatile("1: .rept 62\n nop\n .endr\n sub $1, %0\n jne 1b\n"
		     "2: sub $1, %1\n jne 2b"
		     : "+r"(blocks), "+r"(pairs) : : "cc");
#endif
}

uint64_t now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

void spin_for(long ns)
{
	uint64_t end = now_ns() + ns;

	while (now_ns() < end)
		spin(20 * US);
}

/* By the clock: the time that nanosleep() says is left can grow with each signal. */
void sleep_ns(long ns)
{
	uint64_t end = now_ns() + ns;
	struct timespec until = { .tv_sec = end / SECOND, .tv_nsec = end % SECOND };
	int error;

	do
		error = clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
	while (error == EINTR && now_ns() < end);
	CHECK(!error || error == EINTR);
}

long tick_ns(void)
{
	struct timespec period;

	SYS(clock_getres(CLOCK_MONOTONIC_COARSE, &period));
	return period.tv_nsec;
}

void pin_to_cpu(int cpu)
{
	cpu_set_t set = {};

	CPU_SET(cpu, &set);
	SYS(sched_setaffinity(0, sizeof(set), &set));
}

void run_realtime(void)
{
	struct sched_param param = { .sched_priority = 60 };

	SYS(sched_setscheduler(0, SCHED_FIFO, &param));
}

void become_user(uid_t uid)
{
	SYS(setgid(uid));
	SYS(setuid(uid));
	/* As after an exec: otherwise the process's /proc files stay root's. */
	SYS(prctl(PR_SET_DUMPABLE, 1));
}

int cpu_count(void)
{
	char *present = file_read(CPU_SYSFS "/present"), *last = strrchr(present, '-');
	int count = last ? atoi(last + 1) + 1 : 1;

	free(present);
	return count;
}

void cpu_set_online(int cpu, bool online)
{
	file_write(format(CPU_SYSFS "/cpu%d/online", cpu), online ? "1" : "0");
}

static char *usual_rcu;

void rcu_expedite(void)
{
	usual_rcu = file_read(RCU_EXPEDITED);
	file_write(RCU_EXPEDITED, "1");
}

void rcu_restore(void)
{
	file_write(RCU_EXPEDITED, usual_rcu);
}

void touch_pages(int count)
{
	size_t size = (size_t)count * getpagesize();
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	for (size_t at = 0; at < size; at += getpagesize())
		__atomic_store_n(&memory[at], 1, __ATOMIC_RELAXED);
	SYS(munmap(memory, size));
}

pid_t spawn(void (*fn)(void *), void *arg)
{
	pid_t pid = SYS(fork());

	if (pid)
		return pid;
	fn(arg);
	_exit(EXIT_SUCCESS);
}

void join(pid_t pid)
{
	int status;

	SYS(waitpid(pid, &status, 0));
	if (status)
		FAIL("child %d ended with wait status %#x", pid, status);
}

void *shared_alloc(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}
