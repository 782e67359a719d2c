// SPDX-License-Identifier: GPL-2.0
/*
 * Module parameters, sysfs and debugfs. Rust writes and parses every file.
 * Its own debugfs files would not pin the module, nor its parameters take words.
 */

#include <linux/debugfs.h>
#include <linux/kobject.h>
#include <linux/module.h>
#include <linux/sysfs.h>
#include <linux/uaccess.h>

#include "core.h"

MODULE_VERSION(RUST_PERF_VERSION);

struct file_attribute {
	struct kobj_attribute attr;
	enum rust_perf_file file;
};

static int show_in_page(enum rust_perf_file file, char *page)
{
	struct seq_file m = { .buf = page, .size = PAGE_SIZE };

	return rust_perf_file_show(file, &m) ?: min(m.count, PAGE_SIZE - 1);
}

static ssize_t attr_show(struct kobject *kobj, struct kobj_attribute *attr, char *page)
{
	return show_in_page(container_of(attr, struct file_attribute, attr)->file, page);
}

static ssize_t attr_store(struct kobject *kobj, struct kobj_attribute *attr,
			  const char *text, size_t length)
{
	enum rust_perf_file file = container_of(attr, struct file_attribute, attr)->file;

	return rust_perf_file_store(file, text, length) ?: length;
}

static int param_get(char *page, const struct kernel_param *param)
{
	return show_in_page((unsigned long)param->arg, page);
}

static int param_set(const char *text, const struct kernel_param *param)
{
	/* Unlike ours, these files are there before init and after exit, when nothing checks. */
	if (THIS_MODULE->mkobj.kobj.state_in_sysfs && THIS_MODULE->state != MODULE_STATE_LIVE)
		return -EBUSY;
	return rust_perf_file_store((unsigned long)param->arg, text, strlen(text));
}

static const struct kernel_param_ops param_ops = { .get = param_get, .set = param_set };

#define PARAMETER(name, file, text)					\
	module_param_cb(name, &param_ops, (void *)(file), 0644);	\
	MODULE_PARM_DESC(name, text)

PARAMETER(rotation, RUST_PERF_FILE_ROTATION, "Multiplex events: on (default) or off");
PARAMETER(policy, RUST_PERF_FILE_POLICY, "How events take turns: fair (default) or stock");
PARAMETER(task_share, RUST_PERF_FILE_TASK_SHARE,
	  "Percentage of intervals in which task events precede CPU events (default 0)");
PARAMETER(sharing, RUST_PERF_FILE_SHARING, "Let like events share a counter: on (default) or off");
PARAMETER(cgroup_events, RUST_PERF_FILE_CGROUP_EVENTS,
	  "Events to count for every cgroup, as instructions:u,cycles (default none)");
PARAMETER(check, RUST_PERF_FILE_CHECK,
	  "Check the index after every change, which is slow: on or off (default)");

#define ATTRIBUTE(name, mode, file)					\
	(&(&(struct file_attribute){					\
		__ATTR(name, mode, attr_show, attr_store), file		\
	})->attr.attr)

static struct attribute *rust_perf_attrs[] = {
	ATTRIBUTE(state, 0444, RUST_PERF_FILE_STATE),
	ATTRIBUTE(stats, 0444, RUST_PERF_FILE_STATS),
	ATTRIBUTE(rotation, 0644, RUST_PERF_FILE_ROTATION),
	ATTRIBUTE(policy, 0644, RUST_PERF_FILE_POLICY),
	ATTRIBUTE(task_share, 0644, RUST_PERF_FILE_TASK_SHARE),
	ATTRIBUTE(sharing, 0644, RUST_PERF_FILE_SHARING),
	ATTRIBUTE(cgroup_events, 0644, RUST_PERF_FILE_CGROUP_EVENTS),
	NULL
};

static const struct attribute_group group = { .name = "rust_perf", .attrs = rust_perf_attrs };

static int debug_show(struct seq_file *m, void *unused)
{
	return rust_perf_file_show((unsigned long)m->private, m);
}

static ssize_t debug_write(struct file *file, const char __user *from, size_t length,
			   loff_t *position)
{
	struct seq_file *m = file->private_data;
	char text[32];

	if (length > sizeof(text))
		return -EINVAL;
	if (copy_from_user(text, from, length))
		return -EFAULT;
	return rust_perf_file_store((unsigned long)m->private, text, length) ?: length;
}
DEFINE_SHOW_STORE_ATTRIBUTE(debug);

static struct dentry *debug_dir;

static void debug_create(const char *name, umode_t mode, unsigned long file)
{
	debugfs_create_file(name, mode, debug_dir, (void *)file, &debug_fops);
}

int rust_perf_files_create(void)
{
	int err = sysfs_create_group(kernel_kobj, &group);

	if (err)
		return err;

	debug_dir = debugfs_create_dir("rust_perf", NULL);
	debug_create("events", 0400, RUST_PERF_FILE_EVENTS);
	debug_create("counters", 0400, RUST_PERF_FILE_COUNTERS);
	debug_create("sizes", 0400, RUST_PERF_FILE_SIZES);
	debug_create("fail", 0600, RUST_PERF_FILE_FAIL);
	return 0;
}

void rust_perf_files_remove(void)
{
	debugfs_remove(debug_dir);
	sysfs_remove_group(kernel_kobj, &group);
}
