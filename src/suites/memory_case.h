/* A probe as a benchmark case. Its one output is the number of faults in each chunk, which must be 0. */
#pragma once

#include <ridge/bench.h>
#include <ridge/memory.h>

typedef enum {
    SUITED_VARIANT,  /* The one that the library picks, as "auto". */
    CACHED_VARIANTS, /* All but those made for DRAM. */
    EVERY_VARIANT
} variant_choice;

typedef struct {
    ridge_memory_info device;
    bool on_gpu;
    ridge_probe_options options;
    int64_t launches; /* In one call. */
    bool chunk_rows;

    /* The variants share one probe, since it may take nearly all of the memory. */
    ridge_probe *probe;
    int users;
    int64_t runs;
    bool has_unchecked_runs;
    double *seconds;
    int64_t *faults, *earlier_faults;
} memory_case;

/* With default options and one launch. */
ridge_status memory_case_create(ridge_case *bench_case, memory_case **created);

/* Gives it a single chunk. */
ridge_status memory_case_set_size(ridge_case *bench_case, memory_case *self, int64_t bytes);

/* Once the options are set: declares the work, the method and the variants. */
ridge_status memory_case_declare(ridge_case *bench_case, memory_case *self, variant_choice choice);

/* Adds likwid-bench as a peer to a declared case on one chunk, with non-temporal stores too if `in_dram`. */
void add_likwid_variants(ridge_case *bench_case, const memory_case *self, bool in_dram);
