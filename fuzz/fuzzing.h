/* What the fuzz targets share. Each fuzz_NAME.c is a target, and run.py runs one. */
#pragma once

#include "core/status.h"
#include "core/tensor.h"
#include "io/file.h"

#include <ridge/context.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* libFuzzer's interface. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* libFuzzer saves the input that aborts. */
#define EXPECT(condition)                                                                                    \
    ((condition) ? (void)0                                                                                   \
                 : (fprintf(stderr, "%s:%d: expected %s\nlast error: %s\n", __FILE__, __LINE__, #condition,  \
                            ridge_last_error()),                                                             \
                    abort()))

#define EXPECT_OK(call) EXPECT((call) == RIDGE_OK)

/* Bytes that are read as a series of choices. Once they run out, every choice is 0. */
typedef struct {
    const uint8_t *next, *end;
} choices;

/* From 0 to bound - 1. */
int64_t choose_below(choices *from, int64_t bound);
#define CHOOSE(from, options) ((options)[choose_below(from, COUNT_OF(options))])

/* Zeroed, and exactly this long, so that the sanitizer sees the first byte past either end. */
void *allocate_exactly(arena *scope, int64_t bytes);

/* It lasts as long as the process. */
ridge_context *lasting_context(const char *device, int32_t threads);

/* The path of a file in memory that now holds these bytes. Each call reuses it. */
const char *file_holding(const void *data, size_t size);

/* Expects all of the array to lie in the file, and reads it in every type that commands ask for. */
void read_whole_array(const tensor *array, mapped_file file);

/* Expects the same bits, except that any NaN is as good as another. */
void expect_same_numbers(ridge_dtype dtype, const void *actual, const void *expected, int64_t count);

/* Changes one value of a JSON text in place. Returns the new size, or 0 if it is no JSON or would not fit. */
size_t mutate_json(uint8_t *text, size_t size, size_t room, uint64_t *random);

/* The same for one token, group or statement of a kernel. */
size_t mutate_source(uint8_t *text, size_t size, size_t room, uint64_t *random);
