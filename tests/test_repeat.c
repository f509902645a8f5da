/* ridge_repeat on every device and variant: random and extreme shapes, every alignment, and bad arguments. An
 * *example* is the shape, strides and counts of one problem. */
#include "support/devices.h"
#include "support/testing.h"

#include "core/cpu.h"
#include "core/limits.h"
#include "core/memory.h"
#include "core/random.h"
#include "device/context.h"
#include "ops/repeat/prefault.h"

#include <ridge/repeat.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RANK = RIDGE_REPEAT_MAX_RANK, GUARD = 128, GUARD_BYTE = 0xa5 };

typedef struct {
    int rank;
    int64_t element_size;
    int64_t shape[RANK], inner[RANK], outer[RANK], strides[RANK];
    int64_t lowest, highest; /* Around the source's first element. */
} example;

static int64_t output_bytes(const example *sizes) {
    int64_t bytes = sizes->element_size;
    for (int axis = 0; axis < sizes->rank; axis++) {
        bytes *= sizes->shape[axis] * sizes->inner[axis] * sizes->outer[axis];
    }
    return bytes;
}

static ridge_repeat_problem problem_of(const example *sizes) {
    ridge_repeat_problem problem = RIDGE_REPEAT_PROBLEM_INIT;
    problem.element_size = sizes->element_size;
    problem.rank = problem.inner_rank = problem.outer_rank = sizes->rank;
    problem.shape = sizes->shape;
    problem.strides = sizes->strides;
    problem.inner = sizes->inner;
    problem.outer = sizes->outer;
    return problem;
}

/* The oracle appends, as the definition reads, where the library's reference divides. */
static uint8_t *append_repeated(const example *sizes, int axis, const uint8_t *source, uint8_t *output) {
    if (axis == sizes->rank) {
        return mempcpy(output, source, (size_t)sizes->element_size);
    }
    for (int64_t tile = 0; tile < sizes->outer[axis]; tile++) {
        for (int64_t position = 0; position < sizes->shape[axis]; position++) {
            for (int64_t copy = 0; copy < sizes->inner[axis]; copy++) {
                output = append_repeated(sizes, axis + 1, source + position * sizes->strides[axis], output);
            }
        }
    }
    return output;
}

/* Dense, or else with its axes in any order, and some of them reversed, stepped over or broadcast. */
static void choose_strides(example *sizes, bool dense, uint64_t *state) {
    int order[RANK] = {0};
    for (int axis = 0; axis < sizes->rank; axis++) {
        int other = dense || random_below(state, 2) ? axis : (int)random_below(state, axis + 1);
        order[axis] = order[other];
        order[other] = axis;
    }
    int64_t stride = sizes->element_size;
    sizes->lowest = 0;
    sizes->highest = sizes->element_size;
    for (int step = sizes->rank - 1; step >= 0; step--) {
        int axis = order[step];
        int64_t kind = dense ? -1 : random_below(state, 8);
        stride += kind == 0 ? sizes->element_size : kind == 1 ? 1 : 0;
        sizes->strides[axis] = kind == 2 ? -stride : kind == 3 ? 0 : stride;
        stride *= sizes->shape[axis];
        int64_t reach = sizes->strides[axis] * (sizes->shape[axis] - 1);
        *(reach < 0 ? &sizes->lowest : &sizes->highest) += reach;
    }
}

/* Grows random extents, by small factors and by large ones, until the output nears `bytes`. */
static example random_example(uint64_t *state, int64_t bytes) {
    static const int64_t element_sizes[] = {1, 1, 2, 3, 4, 4, 4, 6, 8, 8, 12, 16, 24, 40, 64, 100};
    example sizes = {.rank = (int)random_below(state, random_below(state, 2) ? 4 : RANK + 1),
                     .element_size = element_sizes[random_below(state, COUNT_OF(element_sizes))]};
    for (int axis = 0; axis < RANK; axis++) {
        sizes.shape[axis] = sizes.inner[axis] = sizes.outer[axis] = 1;
    }
    for (int step = 0; step < 3 * sizes.rank; step++) {
        int64_t *lists[] = {sizes.shape, sizes.shape, sizes.inner, sizes.outer};
        int64_t room = max_i64(bytes / output_bytes(&sizes), 1);
        int64_t factor = 1 + random_below(state, random_below(state, 4) ? min_i64(room, 4) : room);
        lists[random_below(state, COUNT_OF(lists))][random_below(state, sizes.rank)] *= factor;
    }
    choose_strides(&sizes, random_below(state, 2), state);
    return sizes;
}

/* Random bytes with an unreadable page right before them or right after them. */
typedef struct {
    uint8_t *mapping, *bytes;
    size_t mapped_bytes;
} fenced_block;

static fenced_block fenced_random(int64_t bytes, uint64_t *state) {
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t inside = round_up(bytes, page);
    fenced_block block = {.mapped_bytes = (size_t)(inside + 2 * page)};
    block.mapping = mmap(NULL, block.mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(block.mapping + page, (size_t)inside, PROT_READ | PROT_WRITE), 0);
    block.bytes = block.mapping + page + (random_below(state, 2) ? inside - bytes : 0);
    for (int64_t i = 0; i < bytes; i++) {
        block.bytes[i] = (uint8_t)random_next(state);
    }
    return block;
}

static void print_example(const example *sizes) {
    print_error("%" PRId64 "-byte elements\n", sizes->element_size);
    for (int axis = 0; axis < sizes->rank; axis++) {
        print_error("size %" PRId64 ", stride %" PRId64 ", inner %" PRId64 ", outer %" PRId64 "\n",
                    sizes->shape[axis], sizes->strides[axis], sizes->inner[axis], sizes->outer[axis]);
    }
}

/* Runs every variant of the context, or all but the slow reference. */
static void check_example(ridge_context *context, const example *sizes, bool with_reference,
                          uint64_t *state) {
    fenced_block source = fenced_random(sizes->highest - sizes->lowest, state);
    int64_t offset = GUARD + (random_below(state, 2) ? 4 * random_below(state, 16) : random_below(state, 64));
    size_t total = (size_t)(offset + output_bytes(sizes) + GUARD);
    uint8_t *expected = memset(memory_allocate((int64_t)total), GUARD_BYTE, total);
    uint8_t *actual = memory_allocate((int64_t)total);
    ridge_repeat_problem problem = problem_of(sizes);
    problem.source = source.bytes - sizes->lowest;
    problem.output = actual + offset;
    append_repeated(sizes, 0, problem.source, expected + offset);
    for (int64_t index = 0; (problem.variant = ridge_repeat_variant_name(context, index)); index++) {
        if (!with_reference && strcmp(problem.variant, "reference") == 0) {
            continue;
        }
        memset(actual, GUARD_BYTE, total);
        assert_ok(ridge_repeat(context, &problem));
        if (memcmp(actual, expected, total) != 0) {
            print_example(sizes);
            fail_msg("%s on %s is wrong", problem.variant, ridge_context_device(context));
        }
    }
    memory_release(actual);
    memory_release(expected);
    munmap(source.mapping, source.mapped_bytes);
}

static bool is_host(const char *name) {
    return strcmp(name, "cpu") == 0 || strcmp(name, "reference") == 0;
}

/* GPUs get fewer, because these tests also run on emulators of them. */
static void check_random_examples(const char *name, int count, int64_t bytes, bool with_reference) {
    ridge_context *context = test_context(name, 2);
    uint64_t state = (uint64_t)bytes;
    count = count * (testing_all() ? 10 : 1) / (is_host(name) ? 1 : 5);
    for (int i = 0; i < count; i++) {
        example sizes = random_example(&state, bytes);
        check_example(context, &sizes, with_reference, &state);
    }
    ridge_context_destroy(context);
}

static bool gets_large_problems(const char *name) {
    return is_host(name) ? strcmp(name, "cpu") == 0 : testing_all();
}

static void small_random_problems(void **unused) {
    for (int number = 0; test_device(number); number++) {
        check_random_examples(test_device(number), 1000, 4 << 10, true);
    }
}

static void problems_of_many_tiles_and_threads(void **unused) {
    for (int index = 0; test_device(index); index++) {
        const char *name = test_device(index);
        check_random_examples(name, 60, gets_large_problems(name) ? 2 << 20 : 64 << 10, false);
    }
}

/* Each puts the edge of a tile in another kind of loop. */
static void extreme_shapes(void **unused) {
    example examples[] = {
        {1, 3, {1}, {700001}, {1}},
        {1, 200003, {2}, {3}, {2}},
        {1, 20000, {3}, {2}, {2}},
        {1, 4, {100003}, {3}, {2}},
        {2, 1, {50021, 2}, {2, 1}, {1, 3}},
        {2, 8, {3, 5}, {1, 4099}, {3, 1}},
        {2, 4, {300, 1100}, {1, 1}, {1, 1}},
        {8, 1, {2, 2, 2, 2, 2, 2, 2, 2}, {2, 2, 2, 2, 2, 2, 2, 2}, {2, 1, 1, 1, 1, 1, 1, 2}},
    };
    for (int number = 0; test_device(number); number++) {
        ridge_context *context = test_context(test_device(number), 2);
        uint64_t state = 1;
        for (size_t i = 0; i < 2 * COUNT_OF(examples) && gets_large_problems(test_device(number)); i++) {
            choose_strides(&examples[i / 2], i % 2, &state);
            check_example(context, &examples[i / 2], false, &state);
        }
        ridge_context_destroy(context);
    }
}

/* In Fortran order, for each size of square and for none, with bands along each kind of loop. */
static void transposed_sources(void **unused) {
    static const int64_t element_sizes[] = {1, 2, 3, 4, 8, 16, 40};
    const example examples[] = {
        {2, 0, {275, 1001}, {1, 1}, {1, 1}},        {2, 0, {70, 979}, {2, 2}, {1, 1}},
        {2, 0, {777, 130}, {1, 2}, {1, 1}},         {3, 0, {37, 11, 150}, {1, 1, 1}, {2, 1, 1}},
        {3, 0, {3, 5, 1100}, {1, 2, 1}, {1, 1, 2}}, {2, 0, {9, 70}, {1, 1}, {1, 1001}},
    };
    ridge_context *context = test_context("cpu", 2);
    uint64_t state = 2;
    for (size_t i = 0; i < COUNT_OF(examples) * COUNT_OF(element_sizes); i++) {
        example sizes = examples[i % COUNT_OF(examples)];
        sizes.highest = sizes.element_size = element_sizes[i / COUNT_OF(examples)];
        for (int axis = 0; axis < sizes.rank; axis++) {
            sizes.strides[axis] = sizes.highest;
            sizes.highest *= sizes.shape[axis];
        }
        if (i % 5 == 4) { /* With the first axis reversed. */
            sizes.lowest = (1 - sizes.shape[0]) * sizes.element_size;
            sizes.highest += sizes.lowest;
            sizes.strides[0] = -sizes.element_size;
        }
        if (output_bytes(&sizes) < 4 << 20 || testing_all()) {
            check_example(context, &sizes, false, &state);
        }
    }
    ridge_context_destroy(context);
}

/* Large enough to be streamed, and with more copies far apart than one walk takes. New pages are written in
 * another way than old ones. */
static void large_untouched_output(void **unused) {
    example sizes = {2, 100, {2, 3511}, {1, 3}, {67, 1}};
    sizes.outer[0] += cpu_describe()->l3_bytes / 4 / (2 << 20);
    uint64_t state = 3;
    choose_strides(&sizes, true, &state);
    ridge_context *context = test_context("cpu", 2);
    int64_t bytes = output_bytes(&sizes);
    fenced_block source = fenced_random(sizes.highest, &state);
    uint8_t *expected = memory_allocate(bytes + 2);
    uint8_t *untouched = memory_allocate(bytes + 2);
    ridge_repeat_problem problem = problem_of(&sizes);
    problem.source = source.bytes;
    problem.output = untouched + 1;
    append_repeated(&sizes, 0, source.bytes, expected + 1);
    assert_true(is_untouched(problem.output, bytes));
    assert_ok(ridge_repeat(context, &problem));
    assert_true(memcmp(untouched, expected, (size_t)bytes + 2) == 0);
    assert_int_equal(madvise(untouched, (size_t)bytes + 2, MADV_DONTNEED), 0);
    assert_ok(prefault(&context->pool, problem.output, bytes));
    assert_ok(ridge_repeat(context, &problem));
    assert_true(memcmp(untouched, expected, (size_t)bytes + 2) == 0);
    assert_false(is_untouched(problem.output, bytes));
    memory_release(untouched);
    memory_release(expected);
    munmap(source.mapping, source.mapped_bytes);
    ridge_context_destroy(context);
}

static ridge_context *device_pointer_context(const char *name) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = name;
    options.pointers = RIDGE_POINTERS_DEVICE;
    ridge_context *context = NULL;
    assert_ok(ridge_context_create(&options, &context));
    return context;
}

static void check_huge_output(ridge_context *context, const example *sizes) {
    enum { WINDOW = 4096 };
    uint64_t state = 5;
    int64_t bytes = output_bytes(sizes);
    fenced_block source = fenced_random(sizes->shape[0], &state);
    ridge_repeat_problem problem = problem_of(sizes);
    void *on_device = NULL;
    assert_ok(ridge_allocate(context, sizes->shape[0], &on_device));
    assert_ok(ridge_allocate(context, bytes, &problem.output));
    problem.source = on_device;
    for (int64_t index = 0; index < 4 && (problem.variant = ridge_repeat_variant_name(context, index));
         index++) {
        for (int64_t i = 0; i < sizes->shape[0]; i++) {
            source.bytes[i]++; /* So that the last variant's output is wrong for this one. */
        }
        assert_ok(ridge_upload(context, on_device, source.bytes, sizes->shape[0]));
        assert_ok(ridge_repeat(context, &problem));
        const int64_t starts[] = {0, (1LL << 31) - WINDOW / 2, (1LL << 32) - WINDOW / 2, bytes - WINDOW};
        for (size_t place = 0; place < COUNT_OF(starts); place++) {
            uint8_t window[WINDOW];
            assert_ok(ridge_download(context, window, (uint8_t *)problem.output + starts[place], WINDOW));
            for (int64_t i = 0; i < WINDOW; i++) {
                int64_t position = (starts[place] + i) / sizes->inner[0] % sizes->shape[0];
                assert_int_equal(window[i], source.bytes[position]);
            }
        }
    }
    ridge_release(context, on_device);
    ridge_release(context, problem.output);
    munmap(source.mapping, source.mapped_bytes);
}

static void more_than_2_to_the_32_elements(void **unused) {
    const example sizes = {1, 1, {100003}, {7}, {6151}, {1}};
    if (!testing_all() || available_memory() < 2 * output_bytes(&sizes)) {
        skip();
    }
    for (int number = 0; test_device(number); number++) {
        ridge_context *context = device_pointer_context(test_device(number));
        if (context_kind(context) != DEVICE_REFERENCE &&
            context->device->info.largest_allocation >= output_bytes(&sizes)) {
            check_huge_output(context, &sizes);
        }
        ridge_context_destroy(context);
    }
}

/* With host pointers a GPU's copies are always aligned, so this is what reaches its edges. */
static void device_pointers_at_every_alignment(void **unused) {
    enum { ROOM = 4096 };
    uint64_t state = 7;
    fenced_block source = fenced_random(ROOM, &state);
    for (int number = 0; test_device(number); number++) {
        ridge_context *context = device_pointer_context(test_device(number));
        uint8_t *memory = NULL;
        assert_ok(ridge_allocate(context, 2 * (int64_t)ROOM, (void **)&memory));
        assert_ok(ridge_upload(context, memory, source.bytes, ROOM));
        for (int i = 0; i < 100; i++) {
            example sizes = random_example(&state, i % 2 ? 24 : ROOM / 8);
            int64_t alignment = 1 << random_below(&state, 5);
            int64_t from = alignment * random_below(&state, 16) - sizes.lowest;
            int64_t to = GUARD + alignment * random_below(&state, 16);
            uint8_t expected[ROOM] = {0}, actual[ROOM];
            assert_true(from + sizes.highest <= ROOM);
            append_repeated(&sizes, 0, source.bytes + from, expected + to);
            ridge_repeat_problem problem = problem_of(&sizes);
            problem.source = memory + from;
            problem.output = memory + ROOM + to;
            for (int64_t index = 0; (problem.variant = ridge_repeat_variant_name(context, index)); index++) {
                assert_ok(ridge_upload(context, memory + ROOM, memset(actual, 0, ROOM), ROOM));
                assert_ok(ridge_repeat(context, &problem));
                assert_ok(ridge_download(context, actual, memory + ROOM, ROOM));
                assert_memory_equal(actual, expected, ROOM);
            }
        }
        ridge_release(context, memory);
        ridge_context_destroy(context);
    }
    munmap(source.mapping, source.mapped_bytes);
}

static void one_call_form(void **unused) {
    char output[25] = "";
    assert_ok(
        ridge_repeat_flat(1, 2, (int64_t[]){2, 2}, (int64_t[]){2, 1}, (int64_t[]){1, 3}, "abcd", output));
    assert_string_equal(output, "ababababababcdcdcdcdcdcd");
    assert_ok(ridge_repeat_flat(2, 1, (int64_t[]){2}, (int64_t[]){3}, NULL, "ABCD", output));
    assert_memory_equal(output, "ABABABCDCDCDcd", 14);
    assert_ok(ridge_repeat_flat(3, 0, NULL, NULL, NULL, "xyz", output));
    assert_memory_equal(output, "xyzB", 4);
}

static void short_lists_are_padded_on_the_left(void **unused) {
    char output[25] = "";
    ridge_repeat_problem problem = RIDGE_REPEAT_PROBLEM_INIT;
    problem.source = "abc";
    problem.element_size = 1;
    problem.rank = 1;
    problem.shape = (int64_t[]){3};
    problem.strides = (int64_t[]){1};
    problem.inner_rank = 1;
    problem.inner = (int64_t[]){2};
    problem.outer_rank = 3;
    problem.outer = (int64_t[]){2, 1, 2};
    problem.output = output;
    int32_t rank = 0;
    int64_t shape[RANK];
    int64_t bytes = 0;
    assert_ok(ridge_repeat_shape(&problem, &rank, shape, &bytes));
    assert_int_equal(rank, 3);
    assert_memory_equal(shape, ((int64_t[]){2, 1, 12}), 3 * sizeof(int64_t));
    assert_int_equal(bytes, 24);
    assert_ok(ridge_repeat(NULL, &problem));
    assert_string_equal(output, "aabbccaabbccaabbccaabbcc");
}

static void empty_outputs_need_no_memory(void **unused) {
    example sizes = {2, 4, {3, 5}, {0, 2}, {INT64_MAX, 1}};
    ridge_repeat_problem problem = problem_of(&sizes);
    int64_t shape[RANK];
    int64_t bytes = -1;
    assert_ok(ridge_repeat_shape(&problem, NULL, shape, &bytes));
    assert_memory_equal(shape, ((int64_t[]){0, 10}), 2 * sizeof(int64_t));
    assert_int_equal(bytes, 0);
    assert_ok(ridge_repeat(NULL, &problem));
}

static ridge_status try_sizes(example sizes) {
    static uint8_t source[64], output[64];
    ridge_repeat_problem problem = problem_of(&sizes);
    problem.source = source;
    problem.output = output;
    return ridge_repeat(NULL, &problem);
}

static void bad_sizes_are_named(void **unused) {
    const ridge_status invalid = RIDGE_INVALID_ARGUMENT;
    assert_fails(try_sizes((example){1, 0, {1}, {1}, {1}}), invalid, "element_size is 0");
    assert_fails(try_sizes((example){9, 1}), invalid, "shape has 9 axes");
    assert_fails(try_sizes((example){-1, 1}), invalid, "shape has -1 axes");
    assert_fails(try_sizes((example){2, 1, {1, -4}, {1, 1}, {1, 1}}), invalid, "shape[1] is -4");
    assert_fails(try_sizes((example){1, 1, {1}, {-2}, {1}}), invalid, "inner[0] is -2");
    assert_fails(try_sizes((example){1, 1, {1}, {1}, {-3}}), invalid, "outer[0] is -3");
    assert_fails(try_sizes((example){1, 4, {3}, {1LL << 32}, {1LL << 32}}), invalid,
                 "overflows: shape (3,), inner (4294967296,) and outer (4294967296,)");
    assert_fails(try_sizes((example){1, 1, {1}, {INT64_MAX}, {1}}), invalid, "overflows");
    assert_fails(try_sizes((example){2, 1, {0, 2}, {1, INT64_MAX}, {1, 1}}), invalid, "overflows");
    assert_fails(try_sizes((example){1, 1, {2}, {1}, {1}, {INT64_MIN}}), invalid, "strides[0] is -9223372");
    assert_fails(try_sizes((example){1, 1, {3}, {1}, {1}, {INT64_MAX}}), invalid, "strides[0] is 9223372");
    assert_ok(try_sizes((example){1, 1, {1}, {2}, {2}, {INT64_MIN}}));
}

static void bad_pointers_and_names_are_refused(void **unused) {
    const ridge_status invalid = RIDGE_INVALID_ARGUMENT;
    uint8_t memory[20] = {0};
    example sizes = {1, 1, {4}, {2}, {1}, {-1}};
    ridge_repeat_problem problem = problem_of(&sizes);
    assert_fails(ridge_repeat(NULL, NULL), invalid, "problem is NULL");
    assert_fails(ridge_repeat(NULL, &problem), invalid, "source is NULL");
    problem.source = memory + 11; /* And the three bytes before it. */
    assert_fails(ridge_repeat(NULL, &problem), invalid, "output is NULL");
    for (int start = 0; start <= 12; start++) {
        problem.output = memory + start;
        if (start == 0 || start == 12) {
            assert_ok(ridge_repeat(NULL, &problem));
        } else {
            assert_fails(ridge_repeat(NULL, &problem), invalid, "overlaps the source");
        }
    }
    problem.variant = "fastest";
    assert_fails(ridge_repeat(NULL, &problem), RIDGE_UNAVAILABLE, "no variant 'fastest'");
    problem.inner = NULL;
    assert_fails(ridge_repeat(NULL, &problem), invalid, "inner is NULL");
}

static void a_cancel_stops_one_call(void **unused) {
    char output[4];
    example sizes = {1, 1, {2}, {2}, {1}, {1}};
    ridge_repeat_problem problem = problem_of(&sizes);
    problem.source = "ab";
    problem.output = output;
    for (int number = 0; test_device(number); number++) {
        ridge_context *context = test_context(test_device(number), 2);
        ridge_cancel(context);
        assert_fails(ridge_repeat(context, &problem), RIDGE_CANCELLED, "cancelled");
        assert_ok(ridge_repeat(context, &problem));
        assert_memory_equal(output, "aabb", 4);
        ridge_context_destroy(context);
    }
}

/* Oclgrind: small_random_problems device_pointers* */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_random_problems),
        cmocka_unit_test(problems_of_many_tiles_and_threads),
        cmocka_unit_test(extreme_shapes),
        cmocka_unit_test(transposed_sources),
        cmocka_unit_test(large_untouched_output),
        cmocka_unit_test(more_than_2_to_the_32_elements),
        cmocka_unit_test(device_pointers_at_every_alignment),
        cmocka_unit_test(one_call_form),
        cmocka_unit_test(short_lists_are_padded_on_the_left),
        cmocka_unit_test(empty_outputs_need_no_memory),
        cmocka_unit_test(bad_sizes_are_named),
        cmocka_unit_test(bad_pointers_and_names_are_refused),
        cmocka_unit_test(a_cancel_stops_one_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
