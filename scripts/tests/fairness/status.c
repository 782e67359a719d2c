// SPDX-License-Identifier: GPL-2.0
#include <regex.h>

#include "lineup.h"
#include "status.h"

static bool has_match(const char *text, const char *pattern)
{
	regex_t regex;

	CHECK_EQ(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
	return !regexec(&regex, text, 0, NULL, 0);
}

void check_no_address(const char *text)
{
	if (has_match(text, "ff[0-9a-f]{14}|\\b[0-9a-f]{16}\\b|1844[0-9]{16}|ptrval"))
		FAIL("there is an address in:\n%s", text);
}

void check_status(int fd, const char *status)
{
	char *table = file_read(EVENTS_TABLE);

	CHECK_STR(text_field(fd_text(fd), "rust_perf.status"), status);
	if (!has_match(table, format("^ *%lu .* %s ", event_id(fd), status)))
		FAIL("event %lu is not %s in:\n%s", event_id(fd), status, table);
	check_no_address(fd_text(fd));
	check_no_address(table);
	check_no_address(file_read(COUNTERS_TABLE));
}
