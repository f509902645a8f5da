/* The language's limits, which docs/kernel-language.md states. */
#pragma once

enum {
    MAX_SOURCE_BYTES = 1 << 20,
    MAX_NESTING = 1000,         /* Of statements and expressions; each operator of a chain is a level. */
    MAX_LOOP_NESTING = 100,     /* Through helpers too. */
    MAX_OPERATIONS = 200000,    /* With every helper written out where it is called. */
    MAX_LOCAL_ELEMENTS = 16384, /* In all of a cell's arrays. */
    MAX_INPUTS = 64,            /* Arguments and constants together. */
    MAX_ARRAY_RANK = 4
};
