/* A scenario uses Ridge as a program would, with its calls in STEP, and checks their answers. It is played
 * once for each request for memory or a thread that those calls make, with that request refused, and again
 * with every request from that one on refused.
 *
 * A step must then succeed, or else return RIDGE_OUT_OF_MEMORY with a message and succeed when it is repeated
 * with the shortage over. At the scenario's end no memory, thread or file may still be held. */
#pragma once

#include "support/testing.h"

#define STEP(call)                                                                                           \
    do {                                                                                                     \
        step_begin();                                                                                        \
    } while (step_must_repeat((call), __FILE__, __LINE__))

void step_begin(void);
bool step_must_repeat(ridge_status status, const char *file, int line);

typedef enum {
    EVERY_REQUEST,
    RIDGES_REQUESTS /* Where LLVM or a driver runs, neither of which survives a refusal. */
} refusable;

void exhaust(void (*scenario)(void *data), void *data, refusable which);

/* As cmocka_unit_test, and says what was being refused if the test fails. */
#define exhaustion_test(test) cmocka_unit_test_teardown(test, describe_shortage)
int describe_shortage(void **state);
