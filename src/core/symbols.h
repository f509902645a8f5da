/* Functions of libraries that are loaded at run time, so that Ridge starts where they are missing:
 *
 *     const wanted_symbol wanted[] = {{"clFinish", &cl.Finish}, {"clFlush", &cl.Flush}, {NULL}};
 *     TRY(symbols_load("libOpenCL.so.1", wanted, "install an OpenCL driver")); */
#pragma once

#include "core/base.h"

#include <string.h>

/* A list of these ends with a NULL name. */
typedef struct {
    const char *name;
    void *pointer; /* The address of the function pointer to fill in. */
} wanted_symbol;

/* dlsym, or a driver's own way to ask for a function. Gives NULL for one that is missing. */
typedef void *symbol_finder(void *source, const char *name);

/* Fills in the whole list, and returns NULL; or else returns the name of the first that is missing. */
static inline const char *symbols_find(symbol_finder *find, void *source, const wanted_symbol *wanted) {
    for (; wanted->name; wanted++) {
        void *function = find(source, wanted->name);
        if (!function) {
            return wanted->name;
        }
        memcpy(wanted->pointer, &function, sizeof function);
    }
    return NULL;
}

/* Loads a library for good, and fills in the list. RIDGE_UNAVAILABLE names what is missing, and the cure. */
ridge_status symbols_load(const char *library, const wanted_symbol *wanted, const char *cure);
