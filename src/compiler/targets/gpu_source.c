/* A thread computes one cell. Each node becomes a constant, each phi a variable, and a jump a `goto`.
 *
 * A kernel without loops is bound by memory, and four bytes a thread are too few to keep a GPU's memory busy.
 * So where it reads arrays at just its own cell, a thread takes four cells, and moves them 16 bytes at a
 * time. */
#include "compiler/targets/gpu_source.h"

#include "compiler/targets/source_text.h"
#include "core/tensor.h"

#include <math.h>

extern const char gpu_support_cl[];

enum { WIDE = 4 };

typedef struct {
    workspace *space;
    const ir_program *program;
    const ir_signature *signature;
    text_buffer *text;
    int indent;
    bool is_aligned, has_loops, has_limits, has_checks;
    const ir_node **own_loads; /* Those that can be made four cells at a time. */
    int own_load_count;
    int cells; /* Of a thread. */
} writer;

static const char *type_name(ir_type type) {
    return (const char *[]){"void", "bool", "int", "double", "float", "double"}[type];
}

static const char *element_name(ridge_dtype dtype) {
    static const char *const names[] = {
        [RIDGE_BOOL] = "uchar",    [RIDGE_INT8] = "signed char", [RIDGE_INT16] = "short",
        [RIDGE_INT32] = "int",     [RIDGE_INT64] = "long",       [RIDGE_UINT8] = "uchar",
        [RIDGE_UINT16] = "ushort", [RIDGE_UINT32] = "uint",      [RIDGE_UINT64] = "ulong",
        [RIDGE_FLOAT32] = "float", [RIDGE_FLOAT64] = "double"};
    return names[dtype];
}

/* ---- Values ---- */

static const char *literal(const writer *self, ir_type type, double number) {
    if (!ir_is_float(type)) {
        return integer_literal(self->space, (int32_t)number);
    }
    if (!isfinite(number)) {
        return TEXT(self, "((%s)%s)", type_name(type),
                    isnan(number) ? "NOT_A_NUMBER"
                    : number < 0  ? "-INFINITE"
                                  : "INFINITE");
    }
    return decimal_literal(self->space, number, type == IR_F32, type == IR_F32 ? "f" : "");
}

static const char *name_of(const writer *self, const ir_node *node) {
    switch (node->op) {
    case IR_CONSTANT:
    case IR_UNDEFINED:
        return literal(self, node->type, node->number);
    case IR_THREAD:
        return (const char *[]){"x", "y", "z"}[node->axis];
    case IR_NUMBER:
        return TEXT(self, node->type == IR_BOOL ? "(input%d != 0)" : "input%d", node->index);
    case IR_SEED:
        return TEXT(self, "seed%d", node->index);
    default:
        return TEXT(self, "v%d", node->id);
    }
}

static const char *operand(const writer *self, const ir_node *node, int index) {
    return index < node->operand_count ? name_of(self, node->operands[index]) : "";
}

static const char *math_call(const writer *self, const ir_node *node, const char *a, const char *b) {
    bool is_widened = node->type == IR_F32 && !self->signature->fast_math &&
                      (node->index == MATH_POW || node->index == MATH_CBRT || node->index == MATH_LOG10);
    const char *cast = is_widened ? "(widest)" : "";
    return *b ? TEXT(self, "%s(%s%s, %s%s)", ir_math_name(node->index), cast, a, cast, b)
              : TEXT(self, "%s(%s%s)", ir_math_name(node->index), cast, a);
}

/* NULL unless the node adds a product, and may do that with one rounding. */
static const char *fused_call(const writer *self, const ir_node *node) {
    bool may_fuse = self->signature->fast_math && node->type >= IR_F32 && node->op <= IR_SUBTRACT;
    for (int i = 0; may_fuse && i < 2; i++) {
        const ir_node *product = node->operands[i];
        const char *minus = node->op == IR_SUBTRACT ? "-" : "";
        if (product->op == IR_MULTIPLY) {
            return TEXT(self, "fma(%s%s, %s, %s%s)", i == 1 ? minus : "", operand(self, product, 0),
                        operand(self, product, 1), i == 0 ? minus : "", operand(self, node, 1 - i));
        }
    }
    return NULL;
}

static const char *function_name(const ir_node *node) {
    static const char *const of_integers[IR_PHI] = {[IR_MIN] = "min",
                                                    [IR_MAX] = "max",
                                                    [IR_ABS] = "(int)abs",
                                                    [IR_LEADING_ZEROS] = "clz",
                                                    [IR_TO_INDEX] = "TO_INDEX"};
    static const char *const of_floats[IR_PHI] = {
        [IR_REMAINDER] = "fmod", [IR_MIN] = "MINIMUM", [IR_MAX] = "MAXIMUM", [IR_ABS] = "fabs",
        [IR_FLOOR] = "floor",    [IR_CEIL] = "ceil",   [IR_TRUNC] = "trunc", [IR_SQRT] = "sqrt"};
    if (node->op == IR_TO_INT32) {
        return node->operands[0]->type == IR_F32 ? "float_to_int32" : "double_to_int32";
    }
    return (ir_is_float(node->type) ? of_floats : of_integers)[node->op];
}

/* The declaration that it goes into converts it to the node's type. */
static const char *expression(const writer *self, const ir_node *node) {
    const char *a = operand(self, node, 0);
    const char *b = operand(self, node, 1);
    if (function_name(node)) {
        return TEXT(self, "%s(%s%s%s)", function_name(node), a, *b ? ", " : "", b);
    }
    if (ir_infix_operator(node->op)) {
        bool is_unsigned = node->wraps || node->nonnegative || node->op == IR_SHIFT_LEFT ||
                           node->op == IR_SHIFT_RIGHT_UNSIGNED || node->op == IR_BELOW;
        const char *cast = is_unsigned ? "(uint)" : "";
        const char *fused = fused_call(self, node);
        return fused ? fused : TEXT(self, "%s%s %s %s%s", cast, a, ir_infix_operator(node->op), cast, b);
    }
    switch (node->op) {
    case IR_MATH:
        return math_call(self, node, a, b);
    case IR_SELECT:
        return TEXT(self, "%s ? %s : %s", a, b, operand(self, node, 2));
    case IR_NEGATE:
        return TEXT(self, "-%s", a);
    case IR_NOT:
        return TEXT(self, node->type == IR_BOOL ? "!%s" : "~%s", a);
    default:
        return TEXT(self, "(%s)%s", node->op == IR_UNSIGNED ? "uint" : type_name(node->type), a);
    }
}

/* ---- Memory ---- */

static const char *offset_of(const writer *self, const ir_node *load, const char *last_index) {
    const ir_input *input = &self->signature->inputs[load->index];
    const char *suffix = input_bytes(input) > INT32_MAX ? "L" : "";
    const char *offset = NULL;
    for (int axis = 0; axis < input->rank; axis++) {
        const char *index = axis == input->rank - 1 ? last_index : operand(self, load, 1 + axis);
        offset = axis == 0
                     ? index
                     : TEXT(self, "(%s * %" PRId64 "%s + %s)", offset, input->shape[axis], suffix, index);
    }
    return offset;
}

/* Whether it reads 4-byte elements at x, in an aligned row that exists for every cell. */
static bool is_own_load(const writer *self, const ir_node *load) {
    const ir_input *input = &self->signature->inputs[load->index];
    int last = input->rank - 1;
    bool is_own = dtype_size(input->dtype) == 4 && (last == 0 || input->shape[last] % WIDE == 0);
    for (int axis = 0; is_own && axis <= last; axis++) {
        const ir_node *index = load->operands[1 + axis];
        is_own = index->op == IR_THREAD ? (index->axis == 0) == (axis == last) &&
                                              self->signature->size[index->axis] <= input->shape[axis]
                                        : axis < last && index->op == IR_CONSTANT && index->number >= 0 &&
                                              index->number < (double)input->shape[axis];
    }
    return is_own;
}

static const char *element_of(const writer *self, const ir_node *load) {
    const ir_input *input = &self->signature->inputs[load->index];
    const ir_node *channel = load->operands[input->rank];
    if (self->cells == WIDE && is_own_load(self, load)) {
        return TEXT(self, "loaded%d[cell]", load->id);
    }
    if (self->is_aligned && input->dtype == RIDGE_FLOAT32 && input->shape[input->rank - 1] == WIDE &&
        channel->op == IR_CONSTANT && channel->number >= 0 && channel->number < WIDE) {
        return TEXT(self, "((GLOBAL const float4 *)(input%d + %s))->%c", load->index,
                    offset_of(self, load, "0"), "xyzw"[(int)channel->number]);
    }
    return TEXT(self, "input%d[%s]", load->index, offset_of(self, load, name_of(self, channel)));
}

static const char *read_expression(const writer *self, const ir_node *node) {
    const char *element = node->op == IR_LOAD
                              ? element_of(self, node)
                              : TEXT(self, "local%d[%s]", node->index, operand(self, node, 1));
    return ir_is_constant(node->operands[0], 1) ? element
                                                : TEXT(self, "%s ? %s : 0", operand(self, node, 0), element);
}

static bool stores_wide(const writer *self, int result) {
    return self->cells == WIDE && self->program->results[result].components == 1;
}

static void write_four(const writer *self, int result, const char *offset, const char *const parts[WIDE]) {
    bool is_float = self->signature->dtype == RIDGE_FLOAT32;
    const char *vector = is_float ? "float4" : "uint4";
    const char *cast = is_float ? "" : "(uint)";
    LINE(self, "*(GLOBAL %s *)(result%d + %s) = make_%s(%s%s, %s%s, %s%s, %s%s);", vector, result, offset,
         vector, cast, parts[0], cast, parts[1], cast, parts[2], cast, parts[3]);
}

static void write_store(const writer *self, const ir_node *store) {
    int components = store->operand_count - 2;
    const char *offset = TEXT(self, "(row_start + x) * %d", components);
    if (stores_wide(self, store->index)) {
        LINE(self, "stored%d[cell] = %s;", store->index, operand(self, store, 2));
    } else if (components == WIDE && self->is_aligned && dtype_size(self->signature->dtype) == 4) {
        write_four(self, store->index, offset,
                   (const char *[]){operand(self, store, 2), operand(self, store, 3), operand(self, store, 4),
                                    operand(self, store, 5)});
    } else {
        for (int i = 0; i < components; i++) {
            LINE(self, "result%d[%s + %d] = %s;", store->index, offset, i, operand(self, store, 2 + i));
        }
    }
}

/* ---- Control flow ---- */

static void write_fault(writer *self, const char *condition, fault_kind kind, const ir_node *node) {
    source_location where = locate(&self->space->source, node->position);
    LINE(self, "if (%s) {", condition);
    LINE(self, "    report_fault(fault, %d, %d, %d, %d, %" PRId64 "L, x, y, z);", kind, node->position,
         where.line, where.column, self->signature->max_iterations);
    LINE(self, "    return;");
    LINE(self, "}");
}

static void write_jump(writer *self, const ir_node *jump, const ir_node *owner) {
    const ir_node *target = jump->target;
    bool is_repeat = target->op == IR_LOOP;
    if (target->limit) {
        write_fault(self, TEXT(self, "trips%d++ == %" PRId64, target->id, target->limit), FAULT_ENDLESS,
                    target);
    }
    /* A loop's phis may take each other's values. */
    for (int i = 0; is_repeat && i < target->phi_count; i++) {
        LINE(self, "const %s next%d = %s;", type_name(target->phis[i]->type), target->phis[i]->id,
             operand(self, jump, i));
    }
    for (int i = 0; i < target->phi_count; i++) {
        int id = target->phis[i]->id;
        LINE(self, "v%d = %s;", id, is_repeat ? TEXT(self, "next%d", id) : operand(self, jump, i));
    }
    if (target != owner) {
        LINE(self, "goto after%d;", target->id);
    }
}

static void write_region(writer *self, const ir_region *region, const ir_node *owner);

static void write_construct(writer *self, const ir_node *node) {
    for (int i = 0; i < node->phi_count; i++) {
        LINE(self, "%s v%d%s%s;", type_name(node->phis[i]->type), node->phis[i]->id,
             node->op == IR_LOOP ? " = " : "", node->op == IR_LOOP ? operand(self, node, i) : "");
    }
    if (node->op == IR_IF) {
        LINE(self, "if (%s) {", operand(self, node, 0));
    } else if (node->limit) {
        LINE(self, "for (%s trips%d = 0;;) {", node->limit < INT32_MAX ? "int" : "long", node->id);
    } else {
        LINE(self, "%s{", node->op == IR_LOOP ? "for (;;) " : "");
    }
    for (int i = 0; i < ir_region_count(node); i++) {
        if (i == 1) {
            LINE(self, "} else {");
        }
        self->indent++;
        write_region(self, &node->regions[i], node);
        self->indent--;
    }
    LINE(self, "}%s", node->op == IR_BLOCK ? TEXT(self, " after%d:;", node->id) : "");
}

static void write_region(writer *self, const ir_region *region, const ir_node *owner) {
    FOR_EACH_NODE(node, region) {
        if (node->type != IR_VOID) {
            LINE(self, "const %s v%d = %s;", type_name(node->type), node->id,
                 ir_is_lanewise(node) ? expression(self, node) : read_expression(self, node));
        } else if (node->op == IR_LOCAL_STORE) {
            LINE(self, "if (%s) local%d[%s] = %s;", operand(self, node, 0), node->index,
                 operand(self, node, 1), operand(self, node, 2));
        } else if (node->op == IR_STORE) {
            write_store(self, node);
        } else if (node->op == IR_CHECK) {
            write_fault(self, operand(self, node, 0), FAULT_OUTSIDE, node);
        } else if (node->op == IR_JUMP) {
            write_jump(self, node, owner);
        } else {
            write_construct(self, node);
        }
    }
}

/* ---- The kernel ---- */

static void survey(writer *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        self->has_loops |= node->op == IR_LOOP;
        self->has_limits |= node->limit > 0;
        self->has_checks |= node->op == IR_CHECK;
        if (node->op == IR_LOAD && is_own_load(self, node)) {
            APPEND(self->space, self->own_loads, self->own_load_count, node);
        }
        survey(self, &node->regions[0]);
        survey(self, &node->regions[1]);
    }
}

static void write_parameters(writer *self, bool can_fault) {
    const ir_signature *signature = self->signature;
    text_buffer binds = {self->space};
    LINE(self, "KERNEL(%d) " GPU_KERNEL_NAME "(", GPU_BLOCK_THREADS);
    self->indent++;
    for (int i = 0; i < signature->input_count; i++) {
        const char *element = element_name(signature->inputs[i].dtype);
        if (signature->inputs[i].rank > 0) {
            LINE(self, "BUFFER(const %s, input%d),", element, i);
            text_print(&binds, "    BIND(const %s, input%d);\n", element, i);
        } else if (i < signature->argument_count) {
            LINE(self, "%s input%d,", is_passed_as_float(signature, i) ? "float" : "double", i);
        }
    }
    for (int i = 0; i < self->program->result_count; i++) {
        LINE(self, "BUFFER(%s, result%d),", element_name(signature->dtype), i);
        text_print(&binds, "    BIND(%s, result%d);\n", element_name(signature->dtype), i);
    }
    if (can_fault) {
        LINE(self, "BUFFER(long, fault),");
        text_print(&binds, "    BIND(long, fault);\n");
    }
    LINE(self, "int seed0, int seed1) {");
    text_append(self->text, binds.data, binds.size);
}

static void write_coordinates(writer *self, int64_t row_threads, int64_t threads) {
    const int64_t *size = self->signature->size;
    const char *type = threads * self->cells <= INT32_MAX ? "uint" : "ulong";
    LINE(self, "const %s id = (%s)BLOCK_ID * %d + THREAD_ID;", type, type, GPU_BLOCK_THREADS);
    /* Without the second test, every block would run an endless loop up to its limit. */
    LINE(self, "if (id >= %" PRId64 "%s) return;", threads,
         self->has_limits ? " || *(volatile GLOBAL int *)fault" : "");
    LINE(self, "const %s row = %s;", type,
         threads == row_threads ? "0" : TEXT(self, "id / %" PRId64, row_threads));
    LINE(self, "const int %s = (id - row * %" PRId64 ") * %d;", self->cells == 1 ? "x" : "first", row_threads,
         self->cells);
    LINE(self, "const int y = %s;", size[2] == 1 ? "row" : TEXT(self, "row %% %" PRId64, size[1]));
    LINE(self, "const int z = %s;", size[2] == 1 ? "0" : TEXT(self, "row / %" PRId64, size[1]));
    LINE(self, "const long row_start = (long)row * %" PRId64 ";", size[0]);
    for (int i = 0; i < self->program->local_count; i++) {
        LINE(self, "%s local%d[%d];", type_name(self->program->locals[i].type), i,
             self->program->locals[i].length);
    }
}

static void write_wide_load(writer *self, const ir_node *load) {
    int id = load->id;
    const char *type = type_name(load->type);
    const char *offset = offset_of(self, load, "first");
    LINE(self, "%s loaded%d[4] = {0};", type, id);
    LINE(self, "if (count == 4) {");
    LINE(self, "    const %s4 four = *(GLOBAL const %s4 *)(input%d + %s);", type, type, load->index, offset);
    LINE(self, "    loaded%d[0] = four.x, loaded%d[1] = four.y, loaded%d[2] = four.z, loaded%d[3] = four.w;",
         id, id, id, id);
    LINE(self, "} else {");
    LINE(self, "    UNROLL for (int i = 0; i < 3; i++) if (i < count) loaded%d[i] = input%d[%s + i];", id,
         load->index, offset);
    LINE(self, "}");
}

static void write_wide_store(writer *self, int result) {
    const char *parts[WIDE];
    for (int i = 0; i < WIDE; i++) {
        parts[i] = TEXT(self, "stored%d[%d]", result, i);
    }
    LINE(self, "if (count == 4) {");
    self->indent++;
    write_four(self, result, "row_start + first", parts);
    self->indent--;
    LINE(self, "} else {");
    LINE(self,
         "    UNROLL for (int i = 0; i < 3; i++) if (i < count) result%d[row_start + first + i] = "
         "stored%d[i];",
         result, result);
    LINE(self, "}");
}

static void write_wide_body(writer *self) {
    int64_t width = self->signature->size[0];
    LINE(self, "const int count = %s;",
         width % WIDE ? TEXT(self, "min(%" PRId64 " - first, 4)", width) : "4");
    for (int i = 0; i < self->own_load_count; i++) {
        write_wide_load(self, self->own_loads[i]);
    }
    for (int i = 0; i < self->program->result_count; i++) {
        LINE(self, "%s stored%d[4] = {0};", element_name(self->signature->dtype), i);
    }
    LINE(self, "UNROLL for (int cell = 0; cell < 4; cell++) if (cell < count) {");
    self->indent++;
    LINE(self, "const int x = first + cell;");
    write_region(self, &self->program->body, NULL);
    self->indent--;
    LINE(self, "}");
    for (int i = 0; i < self->program->result_count; i++) {
        if (stores_wide(self, i)) {
            write_wide_store(self, i);
        }
    }
}

gpu_layout write_gpu_source(workspace *space, const compile_request *request, text_buffer *text) {
    enum { LARGEST_WIDE_COST = 400 };
    const ir_program *program = optimize(space, request->lowered, &(assumptions){request->numbers});
    const int64_t *size = program->signature->size;
    writer self = {space, program, program->signature, text, .is_aligned = request->is_aligned};
    survey(&self, &program->body);
    bool rows_are_aligned = self.is_aligned && dtype_size(self.signature->dtype) == 4 &&
                            (size[0] % WIDE == 0 || size[1] * size[2] == 1);
    bool is_streaming =
        self.own_load_count > 0 && !self.has_loops && ir_region_cost(&program->body) <= LARGEST_WIDE_COST;
    self.cells = rows_are_aligned && is_streaming ? WIDE : 1;
    int64_t row_threads = divide_up(size[0], self.cells);
    int64_t threads = row_threads * size[1] * size[2];
    gpu_layout layout = {divide_up(threads, GPU_BLOCK_THREADS), self.has_limits || self.has_checks};
    LINE(&self, "%s", gpu_support_cl);
    LINE(&self, "/* Launch %" PRId64 " blocks of %d threads%s. */", layout.blocks, GPU_BLOCK_THREADS,
         self.is_aligned ? ", with every array at a multiple of 16 bytes" : "");
    write_parameters(&self, layout.can_fault);
    write_coordinates(&self, row_threads, threads);
    if (self.cells == WIDE) {
        write_wide_body(&self);
    } else {
        write_region(&self, &program->body, NULL);
    }
    text_print(text, "}\n");
    return layout;
}
