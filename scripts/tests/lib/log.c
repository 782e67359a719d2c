// SPDX-License-Identifier: GPL-2.0
/* The kernel's log. */
#include <sys/klog.h>

#include "test.h"

#define SYSLOG_ACTION_READ_CLEAR	4
#define LOG_BYTES			(256 * 1024)

char *new_log(void)
{
	static char text[LOG_BYTES];

	text[SYS(klogctl(SYSLOG_ACTION_READ_CLEAR, text, sizeof(text) - 1))] = '\0';
	return strdup(text);
}
