// SPDX-License-Identifier: GPL-2.0
/* Text from and to files and commands. */
#include <fcntl.h>
#include <sys/wait.h>

#include "test.h"

static char *read_stream(FILE *stream, const char *name)
{
	size_t capacity = 0;
	char *text = NULL;
	ssize_t length;

	if (!stream)
		FAIL("%s: %m", name);
	length = getdelim(&text, &capacity, '\0', stream);
	if (ferror(stream))
		FAIL("reading %s: %m", name);
	if (length > 0 && !text[length - 1])
		FAIL("%s has a zero byte, which would hide what follows:\n%s", name, text);
	if (length < 0)
		length = 0;
	else if (text[length - 1] == '\n')
		length--;
	text[length] = '\0';
	return text;
}

char *file_read(const char *path)
{
	FILE *stream = fopen(path, "re");
	char *text = read_stream(stream, path);

	fclose(stream);
	return text;
}

int file_try_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
	ssize_t written;

	if (fd < 0)
		return -1;
	written = write(fd, text, strlen(text));
	close(fd);
	return written < 0 ? -1 : 0;
}

void file_write(const char *path, const char *text)
{
	if (file_try_write(path, text))
		FAIL("writing \"%s\" to %s: %m", text, path);
}

char *text_field(const char *text, const char *key)
{
	size_t length = strlen(key);

	for (const char *at = text; (at = strstr(at, key)); at++) {
		size_t gap = strspn(at + length, ": \t");
		const char *value = at + length + gap;

		if (gap && (at == text || at[-1] == '\n'))
			return strndup(value, strcspn(value, "\n"));
	}
	FAIL("no line \"%s\" in:\n%s", key, text);
}

char *run_shell(const char *command, int *status)
{
	FILE *stream = popen(format("exec 2>&1; %s", command), "re");
	char *output = read_stream(stream, command);
	int result = SYS(pclose(stream));

	result = WIFEXITED(result) ? WEXITSTATUS(result) : 128 + WTERMSIG(result);
	if (status)
		*status = result;
	else if (result)
		FAIL("\"%s\" ended with status %d:\n%s", command, result, output);
	return output;
}
