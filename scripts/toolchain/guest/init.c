// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's first process: mounts the file systems, runs /command (or a
 * shell, if there is none), reports its status on the console and reboots,
 * which ends QEMU.
 *
 * The first serial port is the kernel's console. The second one, which the
 * first argument names, carries the command's output and nothing else.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define COMMAND "/command"

static int must_open(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void write_all(int fd, const char *data, ssize_t size)
{
	for (ssize_t done; size; data += done, size -= done) {
		done = write(fd, data, size);
		if (done < 0)
			err(1, "write");
	}
}

static char *read_command(void)
{
	FILE *file = fopen(COMMAND, "re");
	char *text = NULL;
	size_t size;

	if (!file)
		return NULL;
	return getdelim(&text, &size, '\0', file) < 0 ? "" : text;
}

static void must_mount(const char *type, const char *path)
{
	if (mount(type, path, type, 0, NULL))
		err(1, "mount %s", path);
}

/* A kernel that was built without the file system has no mount point for it. */
static void mount_if_built(const char *type, const char *path)
{
	if (!access(path, F_OK))
		must_mount(type, path);
}

static void set_up(void)
{
	must_mount("devtmpfs", "/dev");
	must_mount("proc", "/proc");
	must_mount("sysfs", "/sys");
	mount_if_built("cgroup2", "/sys/fs/cgroup");
	mount_if_built("debugfs", "/sys/kernel/debug");
	mount_if_built("tracefs", "/sys/kernel/tracing");
	if (symlink("/proc/self/fd", "/dev/fd") || symlink("fd/0", "/dev/stdin") ||
	    symlink("fd/1", "/dev/stdout") || symlink("fd/2", "/dev/stderr"))
		err(1, "symlink");
	setenv("PATH", "/usr/local/bin:/usr/bin", 1);
	setenv("HOME", "/root", 1);
	setenv("PAGER", "cat", 1);
	if (system("busybox --install -s /usr/bin"))
		errx(1, "cannot install busybox");
}

static pid_t start_shell(const char *command, int input, int output)
{
	pid_t pid = fork();
	sigset_t none;

	if (pid < 0)
		err(1, "fork");
	if (pid)
		return pid;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	if (!command)
		ioctl(STDIN_FILENO, TIOCSCTTY, 0);
	execl("/bin/sh", "sh", command ? "-c" : NULL, command, NULL);
	err(127, "/bin/sh");
}

static void relay(int from, int to)
{
	char data[4096];
	ssize_t size;

	while ((size = read(from, data, sizeof(data))) > 0)
		write_all(to, data, size);
}

/* Reaps orphans and copies @output to @port until @shell ends. Returns its status. */
static int supervise(pid_t shell, int children, int output, int port)
{
	struct pollfd fds[] = { { children, POLLIN }, { output, POLLIN } };
	struct signalfd_siginfo unused;
	int status;

	for (;;) {
		poll(fds, 2, -1);
		relay(output, port);
		if (read(children, &unused, sizeof(unused)) < 0)
			continue;
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
			if (pid == shell)
				return status;
	}
}

int main(int argc, char **argv)
{
	/* Output is relayed at once, not in the middle of a later measurement. */
	struct sched_param urgent = { .sched_priority = 1 };
	const char *command = read_command();
	int port, children, output[2], status;
	struct termios mode;
	sigset_t child;
	pid_t shell;

	if (argc < 2)
		errx(1, "usage: init SERIAL_PORT");
	set_up();
	port = must_open(argv[argc - 1], O_RDWR);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	children = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
	if (children < 0 || pipe2(output, O_CLOEXEC) || fcntl(output[0], F_SETFL, O_NONBLOCK) ||
	    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &urgent) ||
	    tcgetattr(port, &mode))
		err(1, "cannot supervise");

	if (command) {
		cfmakeraw(&mode);
		tcsetattr(port, TCSANOW, &mode);
		shell = start_shell(command, must_open("/dev/null", O_RDONLY), output[1]);
	} else {
		shell = start_shell(NULL, port, port);
		close(port);
	}
	status = supervise(shell, children, output[0], port);
	kill(-1, SIGKILL);
	relay(output[0], port);
	tcdrain(port);
	printf("\ninit: exit status %d\n",
	       WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	fflush(stdout);
	tcdrain(STDOUT_FILENO);
	reboot(RB_AUTOBOOT);
	err(1, "reboot");
}
