// SPDX-License-Identifier: GPL-2.0
/* Checks, and the KTAP diagnostics that explain them. */
#include <stdarg.h>

#include "test.h"

static char current_context[256];

static void print_diagnostic(const char *text)
{
	do {
		int length = strcspn(text, "\n");

		dprintf(STDOUT_FILENO, "# %.*s\n", length, text);
		text += length;
	} while (*text++ && *text);
}

static char *vformat(const char *fmt, va_list args)
{
	char *text;

	if (vasprintf(&text, fmt, args) < 0)
		abort();
	return text;
}

char *format(const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	text = vformat(fmt, args);
	va_end(args);
	return text;
}

void note(const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	text = vformat(fmt, args);
	va_end(args);
	print_diagnostic(text);
	free(text);
}

void context(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(current_context, sizeof(current_context), fmt, args);
	va_end(args);
}

void fail_at(struct site site, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	note("%s:%d: %s", site.file, site.line, vformat(fmt, args));
	va_end(args);
	if (*current_context)
		note("  at: %s", current_context);
	_exit(EXIT_FAILURE);
}

void check_at(struct site site, const char *text, bool holds)
{
	if (!holds)
		fail_at(site, "%s is false", text);
}

void check_range_at(struct site site, const char *text,
		    long double value, long double low, long double high)
{
	/* In this form a NaN, such as the share of an event never enabled, fails. */
	if (value >= low && value <= high)
		return;
	if (low == high)
		fail_at(site, "%s is %.15Lg, not %.15Lg", text, value, low);
	fail_at(site, "%s is %.15Lg, not in [%.15Lg, %.15Lg]", text, value, low, high);
}

void check_near_at(struct site site, const char *text,
		   long double value, long double expected, long double tolerance)
{
	check_range_at(site, text, value, expected - tolerance, expected + tolerance);
}

void check_above_at(struct site site, const char *text,
		    long double above, long double below)
{
	if (!(above > below))
		fail_at(site, "%s is false: %.15Lg is not above %.15Lg", text, above, below);
}

void check_text_at(struct site site, const char *text, const char *expected, bool whole)
{
	if (whole ? strcmp(text, expected) : !strstr(text, expected))
		fail_at(site, "expected %s\"%s\", got \"%s\"",
			whole ? "" : "text with ", expected, text);
}

void check_errno_at(struct site site, const char *text, long result, int expected)
{
	if (result >= 0 || errno != expected)
		fail_at(site, "%s gave %s, not %s", text,
			result < 0 ? strerrorname_np(errno) : "success", strerrorname_np(expected));
}

long check_call_at(struct site site, const char *text, long result)
{
	if (result < 0)
		fail_at(site, "%s: %m", text);
	return result;
}
