/* A kernel's source, then a zero byte and choices about the call. A kernel that compiles must give the same
 * results in the interpreter before and after the passes, and then goes to one emitter, or is run natively.
 */
#include "fuzzing.h"

#include "compiler/kernel.h"
#include "compiler/lower/lower.h"
#include "compiler/signature.h"
#include "compiler/specialization.h"
#include "compiler/targets/interpreter.h"
#include "core/random.h"

#include <math.h>

enum {
    MAX_ITERATIONS = 24,
    /* Kernels that might take more steps of the interpreter than this are only compiled. */
    MAX_STEPS = 400000,
    /* LLVM takes as long as a hundred other inputs. */
    NATIVE_ONE_IN = 32
};

typedef struct {
    choices from;
    arena scope;
    ridge_context *reference, *cpu;
    ridge_kernel *kernel;
    ridge_kernel_options options;
    ridge_kernel_call call;
    ridge_kernel_value arguments[MAX_INPUTS], constants[2];
    checked_call checked;
} trial;

typedef struct {
    ridge_status status;
    void *arrays[RIDGE_KERNEL_MAX_RESULTS];
} outcome;

static ridge_kernel_value filled(trial *self, ridge_kernel_value array) {
    static const float awkward[] = {0, -0.0F, 1, NAN, INFINITY, -3e9F, 1e-40F};
    int64_t count = 1, size = dtype_size(array.dtype);
    for (int axis = 0; axis < array.rank; axis++) {
        count *= array.shape[axis];
    }
    uint8_t *elements = allocate_exactly(&self->scope, count * size);
    uint64_t random = (uint64_t)count;
    for (int64_t i = 0; i < count; i++) {
        float real =
            i % 3 == 1 ? awkward[i / 3 % (int64_t)COUNT_OF(awkward)] : random_between(&random, -2, 6);
        int64_t whole = i % 4 == 1 ? (int64_t)random_next(&random) >> 20 : random_below(&random, 9) - 2;
        const void *element = array.dtype == RIDGE_FLOAT32   ? (void *)&real
                              : array.dtype == RIDGE_FLOAT64 ? (void *)&(double){real}
                                                             : (void *)&whole;
        memcpy(elements + i * size, element, (size_t)size);
    }
    array.data = elements;
    return array;
}

/* A parameter's first letter gives its type, as the names in examples/ and tests/kernel/ suggest. */
static ridge_kernel_value argument_for(trial *self, const syntax *parameter) {
    static const ridge_dtype wholes[] = {RIDGE_INT32, RIDGE_UINT8, RIDGE_INT16, RIDGE_UINT32, RIDGE_INT64};
    static const double numbers[] = {5, 0, -3, 1 << 20, INT32_MAX, 0x1p40};
    int64_t width = self->call.output[0];
    switch (parameter->word ? parameter->word->text[0] : 'n') {
    case 'a':
    case 'b':
    case 'm':
        return filled(self, (ridge_kernel_value){NULL, RIDGE_FLOAT32, 2, {5, width}});
    case 'i':
        return filled(self, (ridge_kernel_value){NULL, RIDGE_FLOAT32, 3, {2, width, 4}});
    case 'v':
        return filled(self, (ridge_kernel_value){NULL, RIDGE_FLOAT32, 1, {width}});
    case 'd':
        return filled(self, (ridge_kernel_value){NULL, RIDGE_FLOAT64, 1, {choose_below(&self->from, 8)}});
    case 'w':
        return filled(self, (ridge_kernel_value){NULL, CHOOSE(&self->from, wholes), 1, {11}});
    case 'f':
        return (ridge_kernel_value){.dtype = RIDGE_BOOL, .number = 1};
    case 'n':
        return (ridge_kernel_value){.dtype = RIDGE_INT64, .number = CHOOSE(&self->from, numbers)};
    default:
        return (ridge_kernel_value){.dtype = RIDGE_FLOAT64, .number = 0.75};
    }
}

static void choose_options(trial *self) {
    static const ridge_dtype dtypes[] = {RIDGE_FLOAT32, RIDGE_FLOAT64, RIDGE_INT32, RIDGE_UINT8};
    self->options.dtype = CHOOSE(&self->from, dtypes);
    self->options.precision = (ridge_dtype[]){RIDGE_PRECISION_AUTO, RIDGE_FLOAT64, RIDGE_FLOAT32,
                                              RIDGE_PRECISION_AUTO}[choose_below(&self->from, 4)];
    self->options.checked = choose_below(&self->from, 4) == 1;
    self->options.max_iterations = MAX_ITERATIONS;
}

static void choose_call(trial *self, const syntax *kernel) {
    static const int64_t outputs[][3] = {{5, 2, -1}, {3, -1, -1}, {2, 2, 2}, {67, -1, -1}, {19, 9, -1}};
    ridge_kernel_call *call = &self->call;
    memcpy(call->output, CHOOSE(&self->from, outputs), sizeof call->output);
    self->constants[0] = (ridge_kernel_value){"size", RIDGE_INT64, .number = 5};
    self->constants[1] = filled(self, (ridge_kernel_value){"table", RIDGE_FLOAT32, 1, {7}});
    call->constants = self->constants;
    call->constant_count = COUNT_OF(self->constants);
    call->arguments = self->arguments;
    call->argument_count = min_i64(kernel->item_count, MAX_INPUTS - call->constant_count);
    call->seed = 0;
    for (int i = 0; i < call->argument_count; i++) {
        self->arguments[i] = argument_for(self, kernel->items[i]);
    }
}

static double most_steps(const ir_region *region) {
    double steps = 0;
    FOR_EACH_NODE(node, region) {
        double trips = node->op != IR_LOOP ? 0 : (double)(node->limit ? node->limit : node->trips);
        steps++;
        for (int i = 0; i < ir_region_count(node); i++) {
            steps += (trips + 1) * most_steps(&node->regions[i]);
        }
    }
    return steps;
}

static outcome blank_outcome(trial *self, const ir_program *program) {
    outcome blank = {RIDGE_OK};
    for (int i = 0; i < program->result_count; i++) {
        blank.arrays[i] = allocate_exactly(&self->scope, result_bytes(program, i));
    }
    return blank;
}

static outcome interpreted(trial *self, workspace *space, const ir_program *program) {
    outcome result = blank_outcome(self, program);
    kernel_run run = self->checked.run;
    uint64_t seed = random_next(&(uint64_t){(uint64_t)self->call.seed});
    memcpy(run.seed, &seed, sizeof run.seed);
    run.source = &space->source;
    run.lowered = program;
    run.results = result.arrays;
    result.status = interpret(NULL, self->reference, &run);
    return result;
}

static void expect_same(const ir_program *program, outcome actual, outcome expected) {
    ridge_dtype dtype = program->signature->dtype;
    EXPECT(actual.status == expected.status);
    for (int i = 0; i < program->result_count && expected.status == RIDGE_OK; i++) {
        expect_same_numbers(dtype, actual.arrays[i], expected.arrays[i],
                            result_bytes(program, i) / dtype_size(dtype));
    }
}

static void check_native(trial *self, const ir_program *lowered, outcome expected) {
    bool is_exact = false;
    EXPECT_OK(kernel_is_exact(self->kernel, &self->call, &is_exact));
    outcome actual = blank_outcome(self, lowered);
    self->call.variant = ridge_kernel_variant_name(self->cpu, choose_below(&self->from, 4));
    actual.status =
        ridge_kernel_run(self->cpu, self->kernel, &self->call, actual.arrays, lowered->result_count);
    if (is_exact && actual.status != RIDGE_UNAVAILABLE) {
        expect_same(lowered, actual, expected);
    }
}

static void check_emitter(trial *self) {
    static const char *const targets[] = {"vector-ir", "ir", "cuda", "glsl", "wasm"};
    char *code = NULL;
    int64_t size = 0;
    ridge_status status =
        ridge_kernel_emit(self->kernel, &self->call, CHOOSE(&self->from, targets), &code, &size);
    EXPECT(status == RIDGE_OK ? size > 0 : status == RIDGE_INVALID_ARGUMENT || status == RIDGE_UNAVAILABLE);
    free(code);
}

static void check_kernel(workspace *space, void *argument) {
    trial *self = argument;
    syntax_tree tree = parse_kernel(space);
    choose_call(self, tree.kernel);
    EXPECT_OK(check_kernel_call(&self->options, &self->call, &self->checked));
    const ir_program *lowered = lower_kernel(space, &tree, &self->checked.signature);
    const int64_t *size = lowered->signature->size;
    EXPECT_OK(ridge_kernel_create(space->source.text, &self->options, &self->kernel));
    if (most_steps(&lowered->body) * (double)(size[0] * size[1] * size[2]) <= MAX_STEPS) {
        outcome expected = interpreted(self, space, lowered);
        assumptions assumed = {expect_numbers(space, lowered, self->checked.run.numbers)};
        expect_same(lowered, interpreted(self, space, optimize(space, lowered, &assumed)), expected);
        if (choose_below(&self->from, NATIVE_ONE_IN) == NATIVE_ONE_IN - 1) {
            check_native(self, lowered, expected);
            return;
        }
    }
    check_emitter(self);
}

static size_t source_size(const uint8_t *data, size_t size) {
    return size ? strnlen((const char *)data, size) : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static ridge_context *reference, *cpu;
    reference = reference ? reference : lasting_context("reference", 1);
    cpu = cpu ? cpu : lasting_context("cpu", 1);
    size_t length = source_size(data, size);
    trial self = {{data + length + (length < size), data + size},
                  {0},
                  reference,
                  cpu,
                  NULL,
                  RIDGE_KERNEL_OPTIONS_INIT,
                  RIDGE_KERNEL_CALL_INIT};
    choose_options(&self);
    workspace space = {{"kernel", memcpy(allocate_exactly(&self.scope, (int64_t)length + 1), data, length)}};
    ridge_status status = workspace_try(&space, check_kernel, &self);
    EXPECT(status == RIDGE_OK || (status == RIDGE_INVALID_ARGUMENT &&
                                  strncmp(ridge_last_error(), "kernel:", strlen("kernel:")) == 0));
    ridge_kernel_destroy(self.kernel);
    workspace_release(&space);
    arena_release(&self.scope);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint64_t random = seed;
    size_t length = source_size(data, size), rest = size - length;
    int64_t way = random_below(&random, 12);
    if (way == 0 && rest > 1) {
        data[length + 1 + (size_t)random_below(&random, (int64_t)rest - 1)] = (uint8_t)random_next(&random);
        return size;
    }
    if (way < 3 || size > room) {
        return LLVMFuzzerMutate(data, size, room);
    }
    memmove(data + room - rest, data + length, rest);
    size_t changed = mutate_source(data, length, room - rest, &random);
    length = changed ? changed : length;
    memmove(data + length, data + room - rest, rest);
    return length + rest;
}
