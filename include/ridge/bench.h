/* Declaring benchmarks. A benchmark has axes; each combination of their values is a case; and a case has
 * buffers, a reference, and variants that are checked against it and then timed. See docs/benchmarks.md. */
#ifndef RIDGE_BENCH_H
#define RIDGE_BENCH_H

#include <ridge/context.h>

/* It belongs to the thread that calls `declare`. */
typedef struct ridge_case ridge_case;

/* Values are separated by commas. The harness itself acts on two names: "cache" (warm, cold) and "threads"
 * (a number, or all). */
typedef struct ridge_axis {
    const char *name;
    const char *values;
    const char *quick_values; /* When no suite is named; NULL for the same as `values`. */
    const char *full_values;  /* With --full; likewise. */
} ridge_axis;

typedef struct ridge_benchmark {
    size_t struct_size;
    const char *suite;
    const char *name;
    const ridge_axis *axes; /* Up to one whose name is NULL. */
    /* Describes one case through the functions below, and does no real work. A case with no variants is left
     * out; RIDGE_UNAVAILABLE skips it, with the message as the reason. */
    ridge_status (*declare)(ridge_case *bench_case);
    /* The one kind of device that it is written for, such as "cuda", which is then also its default. With
     * NULL it runs on any, and by default on "cpu". */
    const char *device;
    void *data; /* For ridge_case_data. */
} ridge_benchmark;

#define RIDGE_BENCHMARK(suite, name, axes, declare) RIDGE_BENCHMARK_ON(NULL, suite, name, axes, declare)
#define RIDGE_BENCHMARK_ON(device, suite, name, axes, declare)                                               \
    { sizeof(ridge_benchmark), suite, name, axes, declare, device, NULL }

/* What a callback is given. Later releases may add fields at the end. */
typedef struct ridge_call {
    ridge_case *bench_case;
    /* A variant gets the case's device, with device pointers. All else gets the host and host pointers. */
    ridge_context *context;
    void *data;          /* The variant's own, or else the method's. */
    int64_t set;         /* Which set of inputs these are. */
    void *const *inputs; /* In the order declared. Only `fill` may write them. */
    void *const *outputs;
    int64_t first, count; /* The elements of outputs[0]: all of them, except in `reference_slice`. */
    int64_t repeats;      /* For a self-timed variant. */
    double *figures;      /* Where a self-timed variant or `check` answers. */
    uint64_t seed;        /* For `fill` alone: a new one for each call of it, and in each run. */
} ridge_call;

/* A variant's callback that returns RIDGE_WRONG_ANSWER makes it wrong, with the message as the reason. */
typedef ridge_status (*ridge_callback)(const ridge_call *call);

/* How a case gets its inputs and its right answers. It has exactly one of `reference`,
 * `reference_slice` and `check`. */
typedef struct ridge_method {
    size_t struct_size;
    void *data;
    int64_t input_sets; /* Calls take them in turn. From 2 to 64; 0 means 2. */
    /* An element passes within absolute + relative * |expected|. Both are 0 for an exact operation. */
    double absolute_tolerance, relative_tolerance;
    const char *baseline; /* The variant that speed-ups refer to, or NULL. */
    /* Writes one set of inputs from `seed`, and the constants along with set 0. After the timings it is
     * called again for the last set, to make fresh inputs; RIDGE_UNAVAILABLE then says that it has none. */
    ridge_callback fill;
    ridge_callback reference;
    /* For one exact output too large to keep twice: writes `count` of its elements, from `first` on, at
     * outputs[0]. Several threads call it at once, with no context. */
    ridge_callback reference_slice;
    /* Judges the outputs itself, and puts their error in figures[0], to be held to absolute_tolerance. */
    ridge_callback check;
    /* With `reference` and no stated tolerance, either of these asks for a calibrated one (docs/gate.md).
     * The first writes the same outputs, but works in float64, and may return RIDGE_UNAVAILABLE. The second
     * is the least precise type that variants may work in, which by default is each output's. */
    ridge_callback precise_reference;
    ridge_dtype precision;
} ridge_method;

#define RIDGE_METHOD_INIT                                                                                    \
    { sizeof(ridge_method), NULL, 2, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, (ridge_dtype)0 }

/* What one call does, from which come its rates and its ceiling. Any field may be 0. */
typedef struct ridge_work {
    size_t struct_size;
    double bytes;         /* Read plus written, counting only what the result needs. */
    double bytes_written; /* Of those. */
    double line_bytes;    /* Counting whole cache lines. */
    double random_bytes;  /* Of `bytes`, those read in pieces from unpredictable places, */
    double random_piece;  /* and the size of a piece. */
    double flops;
    double items; /* For a time per item. */
    const char *item_name;
    int64_t own_memory; /* Device memory that variants allocate themselves, for deciding if the case fits. */
    /* The bytes that calls keep coming back to, which choose the ceiling; 0 to have it worked out. */
    int64_t working_set;
    /* An honest variant may do far less, or do it on another device. Without this, a row that is ten times
     * past its ceiling is wrong. */
    bool is_estimate;
    /* Of the factors in the flops. RIDGE_FLOAT64, RIDGE_BFLOAT16 and RIDGE_INT8 have ceilings of their own,
     * and all else, like 0, has float32's. */
    ridge_dtype dtype;
} ridge_work;

#define RIDGE_WORK_INIT                                                                                      \
    { sizeof(ridge_work), 0, 0, 0, 0, 0, 0, 0, NULL, 0, 0, false, (ridge_dtype)0 }

typedef struct ridge_variant {
    size_t struct_size;
    const char *name;
    ridge_callback run;
    void *data;
    ridge_callback prepare; /* Once, untimed, with set 0. RIDGE_UNAVAILABLE skips the variant. */
    ridge_callback release; /* Once, if `prepare` was called. */
    /* In place of `run`: the command, ending in NULL, of a process that times itself (docs/benchmarks.md). */
    const char *const *worker;
    int32_t threads; /* 0 for the case's. */
    bool peer;       /* Another library. It runs only with --peers. */
    bool on_request; /* It runs only as the baseline. */

    /* `run` does the work `repeats` times and puts the seconds in figures[0]. If it has chunks, each of which
     * gets a row of its own, their seconds follow. */
    bool self_timed;
    int64_t chunk_count;
    const double *chunk_bytes;
    /* For a variant with memory of its own: `poison` spoils it before a checked run, and `fetch` brings the
     * results to the outputs after one. */
    ridge_callback poison, fetch;

    void *stream;     /* The CUstream that `run` queues its work on, if that is not the context's. */
    const char *note; /* For its rows, such as a library's version. It is read after `release`. */
    /* `fetch` works after any run, with no `poison` before it, so that timed calls can be checked too. */
    bool keeps_results;
} ridge_variant;

#define RIDGE_VARIANT_INIT                                                                                   \
    {                                                                                                        \
        sizeof(ridge_variant), NULL, NULL, NULL, NULL, NULL, NULL, 0, false, false, false, 0, NULL, NULL,    \
            NULL, NULL, NULL, false                                                                          \
    }

/* The three structs as arguments, by the names of their fields (which C++ wants in order). In them,
 * and in ridge_benchmark, a field that is 0 has its default:
 *
 *     ridge_case_variant(bench_case, RIDGE_VARIANT(.name = "tiled", .run = multiply_tiled)); */
#define RIDGE_METHOD(...) RIDGE_STRUCT_ARGUMENT(ridge_method, __VA_ARGS__)
#define RIDGE_WORK(...) RIDGE_STRUCT_ARGUMENT(ridge_work, __VA_ARGS__)
#define RIDGE_VARIANT(...) RIDGE_STRUCT_ARGUMENT(ridge_variant, __VA_ARGS__)
#ifdef __cplusplus
#define RIDGE_STRUCT_ARGUMENT(type, ...)                                                                     \
    (&static_cast<const type &>(type{.struct_size = sizeof(type), __VA_ARGS__}))
#else
#define RIDGE_STRUCT_ARGUMENT(type, ...) (&(const type){.struct_size = sizeof(type), __VA_ARGS__})
#endif

/* A mistake in any of the calls below is remembered, and fails the case when `declare` returns. */

/* This case's value on an axis. */
RIDGE_API const char *ridge_case_text(ridge_case *bench_case, const char *axis);
RIDGE_API int64_t ridge_case_integer(ridge_case *bench_case, const char *axis, int64_t low, int64_t high);
/* The value's position in `choices`, such as "read,write,copy". */
RIDGE_API int32_t ridge_case_choice(ridge_case *bench_case, const char *axis, const char *choices);

/* The benchmark's `data`. */
RIDGE_API void *ridge_case_data(ridge_case *bench_case);
/* The context that variants will get. */
RIDGE_API ridge_context *ridge_case_context(ridge_case *bench_case);
/* Zeroed host memory that lasts as long as the case; NULL if there is none. */
RIDGE_API void *ridge_case_allocate(ridge_case *bench_case, int64_t bytes);

/* An input has a copy for each set, and a constant has one for all. Both appear in a call's `inputs`. */
RIDGE_API void ridge_case_input(ridge_case *bench_case, int64_t bytes);
RIDGE_API void ridge_case_constant(ridge_case *bench_case, int64_t bytes);
/* An input of float32 or float64 that the harness fills with seeded values from -1 to 1, before any `fill`.
 */
RIDGE_API void ridge_case_random_input(ridge_case *bench_case, ridge_dtype dtype, int64_t count);
RIDGE_API void ridge_case_output(ridge_case *bench_case, ridge_dtype dtype, int64_t count);
/* For work done in place: adds an input, and an output that is a fresh copy of it at the start of every call.
 * The copying is not timed. */
RIDGE_API void ridge_case_in_place(ridge_case *bench_case, ridge_dtype dtype, int64_t count);

RIDGE_API void ridge_case_method(ridge_case *bench_case, const ridge_method *method);
RIDGE_API void ridge_case_variant(ridge_case *bench_case, const ridge_variant *variant);
/* `fill` may call this again, where the work depends on the inputs. */
RIDGE_API void ridge_case_work(ridge_case *bench_case, const ridge_work *work);

/* Puts a warning in the case's rows. A repeated one is kept once. */
RIDGE_API void ridge_case_warn(ridge_case *bench_case, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For callbacks: sets the message and returns `status`. */
RIDGE_API ridge_status ridge_fail(ridge_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* There are two ways to run benchmarks. Both take an array of them that ends in {0}.
 *
 * The first is to define this array and link libridge_main, whose `main` has every flag of `ridge bench`. */
#ifdef __cplusplus
RIDGE_API const ridge_benchmark ridge_benchmarks[];
#else
RIDGE_API extern const ridge_benchmark ridge_benchmarks[];
#endif

/* The shortest way to define it: some functions `void f(const type *x, type *y, int64_t n)`, where `type` is
 * float or double, and the values of n. x is random, from -1 to 1. The first function is the reference and
 * the baseline.
 *
 *     RIDGE_BENCHMARK_FUNCTIONS(float, "1000,1000000", plain, unrolled) */
#define RIDGE_BENCHMARK_FUNCTIONS(type, sizes, ...)                                                          \
    typedef type ridge_element_;                                                                             \
    typedef void (*ridge_function_)(const ridge_element_ *, ridge_element_ *, int64_t);                      \
    static ridge_function_ ridge_functions_[] = {__VA_ARGS__};                                               \
    static ridge_status ridge_run_function_(const ridge_call *call) {                                        \
        (*(ridge_function_ *)call->data)((const ridge_element_ *)call->inputs[0],                            \
                                         (ridge_element_ *)call->outputs[0], call->count);                   \
        return RIDGE_OK;                                                                                     \
    }                                                                                                        \
    static ridge_status ridge_declare_functions_(ridge_case *bench_case) {                                   \
        const bool is_float = (ridge_element_)0.5 > 0 && sizeof(ridge_element_) == sizeof(float);            \
        const bool is_double = (ridge_element_)0.5 > 0 && sizeof(ridge_element_) == sizeof(double);          \
        if (!is_float && !is_double) {                                                                       \
            return ridge_fail(RIDGE_INVALID_ARGUMENT, "the type is %s; it must be float or double", #type);  \
        }                                                                                                    \
        ridge_case_functions(bench_case, is_float ? RIDGE_FLOAT32 : RIDGE_FLOAT64, #__VA_ARGS__,             \
                             ridge_run_function_, ridge_functions_);                                         \
        return RIDGE_OK;                                                                                     \
    }                                                                                                        \
    static const ridge_axis ridge_sizes_[] = {{"n", sizes, NULL, NULL}, {NULL, NULL, NULL, NULL}};           \
    const ridge_benchmark ridge_benchmarks[] = {                                                             \
        RIDGE_BENCHMARK("functions", #type, ridge_sizes_, ridge_declare_functions_),                         \
        {0, NULL, NULL, NULL, NULL, NULL, NULL}};
/* For that macro. `functions` is an array of pointers, and `run` calls the one that its `data` points to. */
RIDGE_API void ridge_case_functions(ridge_case *bench_case, ridge_dtype dtype, const char *names,
                                    ridge_callback run, void *functions);

/* The second is to run them on the calling thread, where nothing survives a variant's crash or hang. */
typedef struct ridge_bench_options {
    size_t struct_size;
    const char *device; /* NULL for each benchmark's default. */
    int32_t threads;    /* As --threads; 0 leaves it to the "threads" axis, without which it is 1. */
    bool peers;
    double seconds;      /* The most to spend on timing one variant of one case. */
    const int64_t *seed; /* As --seed; NULL to have one drawn. */
} ridge_bench_options;

#define RIDGE_BENCH_OPTIONS_INIT                                                                             \
    { sizeof(ridge_bench_options), NULL, 0, false, 0.25, NULL }

/* `*results` is the text of a results file (docs/results.md), for the caller to `free`. Wrong and failed
 * variants are rows in it, not failures. A callback that returns RIDGE_CANCELLED ends the run: that status is
 * returned, along with the results so far. After any other failure `*results` is NULL. */
RIDGE_API ridge_status ridge_bench_run(const ridge_benchmark *benchmarks, const ridge_bench_options *options,
                                       char **results);

/* Results as "table", "markdown", "csv", "json", "gbench" or "html" (a whole page), for the caller to `free`.
 */
RIDGE_API ridge_status ridge_results_format(const char *results, const char *format, char **text);

#endif
