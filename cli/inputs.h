/* Commands map their input files, which another program may shorten or write over meanwhile. That must end in
 * an error that names the file, and not in SIGBUS or in a result made of two versions. */
#pragma once

#include "core/base.h"

/* Watches every file that is mapped from now on. `stop` is called, in a signal handler, if one loses pages.
 */
void inputs_watch(void (*stop)(void));

/* Fails if one has changed since it was mapped. */
ridge_status inputs_check(void);
