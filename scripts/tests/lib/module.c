// SPDX-License-Identifier: GPL-2.0
/* Loading rust_perf.ko, and its files in sysfs. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "test.h"

int module_try_load(const char *params)
{
	const char *path = getenv("RUST_PERF_KO") ?: "/rust_perf.ko";
	int fd = open(path, O_RDONLY | O_CLOEXEC), result;

	if (fd < 0)
		FAIL("%s: %m", path);
	result = syscall(SYS_finit_module, fd, params, 0);
	close(fd);
	return result;
}

void module_load(const char *params)
{
	if (module_try_load(params))
		FAIL("loading the module with \"%s\": %m", params);
}

void module_unload(void)
{
	SYS(syscall(SYS_delete_module, "rust_perf", O_NONBLOCK));
}

bool module_is_loaded(void)
{
	return !access("/sys/module/rust_perf", F_OK);
}

char *module_get(const char *name)
{
	return file_read(format(MODULE_SYSFS "/%s", name));
}

int module_try_set(const char *name, const char *value)
{
	return file_try_write(format(MODULE_SYSFS "/%s", name), value);
}

void module_set(const char *name, const char *value)
{
	file_write(format(MODULE_SYSFS "/%s", name), value);
}

uint64_t module_stat(const char *name)
{
	char *stats = module_get("stats"), *field = text_field(stats, name);
	uint64_t value = strtoull(field, NULL, 10);

	free(field);
	free(stats);
	return value;
}

void module_prove(const char *counter)
{
	CHECK_STR(module_get("state"), "attached");
	if (!module_stat(counter))
		FAIL("the module's counter %s is 0: Rust did not do the work", counter);
}
