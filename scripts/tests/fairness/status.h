/* SPDX-License-Identifier: GPL-2.0 */
/* Checks of what the module says about an event. */
#ifndef STATUS_H
#define STATUS_H

#include "test.h"

#define EVENTS_TABLE	MODULE_DEBUGFS "/events"
#define COUNTERS_TABLE	MODULE_DEBUGFS "/counters"

void check_no_address(const char *text);
/* fdinfo and root's table give the same reason. */
void check_status(int fd, const char *status);

#endif /* STATUS_H */
