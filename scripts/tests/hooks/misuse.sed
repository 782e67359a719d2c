# SPDX-License-Identifier: GPL-2.0
# A module that makes one wrong call, chosen by task_share, before it adds a group.
/bindings::perf_hook_group_sched_in(/{
	h
	i misuse::make_wrong_call(self, group);
}
${
	x
	/./r misuse.rs
	x
}
