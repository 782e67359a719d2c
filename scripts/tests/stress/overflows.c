// SPDX-License-Identifier: GPL-2.0
/* The signals that overflows send, their rate limit, and interrupts that come late. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>

#include "model.h"
#include "stress.h"

#define SAMPLE_RATE	"/proc/sys/kernel/perf_event_max_sample_rate"
#define SI_CODE_PERF	6	/* TRAP_PERF, which the C library may lack */
/* The kernel reports no more unknown NMIs than this at a time. */
#define NMI_REPORTS	10
/* So many signals in one operation mean that each causes the next. */
#define STORM		1000

static struct user *signalled;
static char *usual_sample_rate;
static int kernel_log;

/* An event that overflows while its signal is delivered keeps the task in the handler. */
static void break_storm(void)
{
	int error = errno;

	if (add(signalled->signals, 1) % STORM != STORM - 1)
		return;
	for_each_event(event, signalled)
		if (event->fd && event->attr.sample_period)
			ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
	add(signalled->arena->storms, 1);
	errno = error;
}

static void on_sigtrap(int signal, siginfo_t *info, void *unused)
{
	if (info->si_code != SI_CODE_PERF)
		abort();
	tally(signalled->arena, SIGTRAPS);
	break_storm();
}

/* A signal is lost while another is pending, so more run out than this sees. */
static void on_sigio(int signal, siginfo_t *info, void *unused)
{
	break_storm();
	if (info->si_code != POLL_HUP)
		return;
	for_each_event(event, signalled)
		if (event->fd == info->si_fd)
			tally(signalled->arena, event->source == HARDWARE ? HARDWARE_RAN_OUT :
			      event->source == SOFTWARE ? SOFTWARE_RAN_OUT : TRACEPOINT_RAN_OUT);
}

void catch_signals(struct user *user)
{
	struct sigaction action = { .sa_flags = SA_SIGINFO | SA_RESTART };

	signalled = user;
	action.sa_sigaction = on_sigtrap;
	SYS(sigaction(SIGTRAP, &action, NULL));
	action.sa_sigaction = on_sigio;
	SYS(sigaction(SIGIO, &action, NULL));
}

void ask_for_signals(const struct event *event)
{
	SYS(fcntl(event->fd, F_SETOWN, getpid()));
	SYS(fcntl(event->fd, F_SETSIG, SIGIO));
	SYS(fcntl(event->fd, F_SETFL, O_ASYNC));
}

/* Makes this CPU's next overflow interrupt skid into whatever comes after it. */
void op_delay(struct user *user, struct event *unused)
{
	struct arena *arena = user->arena;
	int cpu = sched_getcpu();
	uint64_t interrupts, from;

	if (!load(arena->delays_allowed))
		return;
	add(arena->delays, 1);
	interrupts = model_pmu_interrupts();
	model_pmu_delay_interrupt(1 + rng_below(&user->rng, US << rng_below(&user->rng, 11)));
	if (cpu != sched_getcpu() || cpu >= MAX_CPUS)
		return;
	from = __atomic_exchange_n(&arena->delayed_from[cpu], interrupts + 1, __ATOMIC_RELAXED);
	if (from && interrupts >= from)
		tally(arena, LATE_INTERRUPTS);
}

/* Reads the kernel's log up to its end, and counts the new lines that have @text. */
static int count_in_log(const char *text)
{
	char line[2048];
	ssize_t length;
	int count = 0;

	while ((length = read(kernel_log, line, sizeof(line) - 1)) > 0 || errno == EPIPE) {
		line[length > 0 ? length : 0] = '\0';
		count += !!strstr(line, text);
	}
	return count;
}

void overflows_start(struct arena *arena)
{
	/* A few samples a tick: throttling comes soon, and short periods cost little. */
	usual_sample_rate = file_read(SAMPLE_RATE);
	file_write(SAMPLE_RATE, arena->slowdown > 1 ? "300" : "1000");

	kernel_log = SYS(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	if (!count_in_log("counters available, using NMIs") && arena->emulated)
		CHECK(!strstr(file_read("/proc/cmdline"), "pseudo_nmi=1"));
}

/*
 * On x86, a late NMI whose overflow another has served is of unknown reason, and
 * scripts/vm wants each announced. No other may be: there are never more than delays.
 */
void overflows_watch(struct arena *arena, bool may_delay)
{
	if (!arena->emulated)
		return;
#ifdef __x86_64__
	static long unknown_nmis, excuses;

	unknown_nmis += count_in_log("NMI received for unknown reason");
	CHECK_LE(unknown_nmis, load(arena->delays));
	for (; may_delay && excuses < unknown_nmis + NMI_REPORTS; excuses++)
		expect_warning(UNKNOWN_NMI);
#endif
	store(arena->delays_allowed, may_delay);
}

void overflows_stop(struct arena *arena)
{
	for (int cpu = arena->cpus - 1; arena->emulated && cpu >= 0; cpu--) {
		pin_to_cpu(cpu);
		model_pmu_delay_interrupt(0);
	}
	overflows_watch(arena, false);
	file_write(SAMPLE_RATE, usual_sample_rate);
}
