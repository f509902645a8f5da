/* A thread computes one cell.
 *
 * A kernel without loops is bound by memory, and four bytes a thread are too few to keep a GPU's memory busy.
 * So where it reads arrays at just its own cell, a thread takes four cells, and moves them 16 bytes at a
 * time. */
#include "compiler/gpu/gpu.h"

#include "compiler/targets/printer.h"
#include "core/half.h"
#include "core/tensor.h"
#include "device/device.h"

#include <math.h>

extern const char gpu_support_cl[];

enum { WIDE = 4 };

typedef struct {
    c_printer printer;
    const ir_signature *signature;
    gpu_layout layout;
    bool is_aligned, has_loops, has_limits;
    const ir_node **own_loads; /* Those that can be made four cells at a time. */
    int own_load_count;
    int cells; /* Of a thread. */
} writer;

static const writer *writer_of(const c_printer *printer) {
    return (const writer *)printer;
}

static const char *element_name(ridge_dtype dtype) {
    static const char *const names[] = {
        [RIDGE_BOOL] = "uchar",    [RIDGE_INT8] = "signed char", [RIDGE_INT16] = "short",
        [RIDGE_INT32] = "int",     [RIDGE_INT64] = "long",       [RIDGE_UINT8] = "uchar",
        [RIDGE_UINT16] = "ushort", [RIDGE_UINT32] = "uint",      [RIDGE_UINT64] = "ulong",
        [RIDGE_FLOAT32] = "float", [RIDGE_FLOAT64] = "wide"};
    return names[dtype];
}

/* ---- Values ---- */

static const char *literal(const c_printer *self, ir_type type, double number) {
    if (ir_is_double(type) && !(self->library.unit.has_doubles && isfinite(number))) {
        return TEXT(self, "FROM_BITS(%#" PRIx64 "UL)", load_u64((const uint8_t *)&number));
    }
    if (!isfinite(number)) {
        return isnan(number) ? "NOT_A_NUMBER" : number < 0 ? "(-INFINITE)" : "INFINITE";
    }
    return decimal_literal(self->space, number, type == IR_F32, type == IR_F32 ? "f" : "");
}

static const char *argument(const c_printer *self, const ir_node *node) {
    if (node->op == IR_SEED) {
        return TEXT(self, "seed%d", node->index);
    }
    return TEXT(self, node->type == IR_BOOL ? "(BITS_OF(input%d) << 1 != 0)" : "input%d", node->index);
}

static const char *pattern(const ir_node *node) {
    static const char *const of_integers[IR_OP_COUNT] = {[IR_MIN] = "min($0, $1)",
                                                         [IR_MAX] = "max($0, $1)",
                                                         [IR_ABS] = "(int)abs($0)",
                                                         [IR_LEADING_ZEROS] = "clz($0)",
                                                         [IR_FROM_BITS] = "as_float((uint)$0)",
                                                         [IR_FROM_WORDS] =
                                                             "FROM_BITS((ulong)(uint)$0 << 32 | (uint)$1)"};
    static const char *const of_floats[IR_OP_COUNT] = {[IR_REMAINDER] = "fmod($0, $1)",
                                                       [IR_MULTIPLY_ADD] = "fma($0, $1, $2)",
                                                       [IR_MIN] = "MINIMUM($0, $1)",
                                                       [IR_MAX] = "MAXIMUM($0, $1)",
                                                       [IR_ABS] = "fabs($0)",
                                                       [IR_FLOOR] = "floor($0)",
                                                       [IR_CEIL] = "ceil($0)",
                                                       [IR_TRUNC] = "trunc($0)",
                                                       [IR_SQRT] = "sqrt($0)",
                                                       [IR_TO_INT32] = "float_to_int32($0)",
                                                       [IR_TO_INDEX] = "TO_INDEX($0)",
                                                       [IR_TO_BITS] = "(int)as_uint($0)",
                                                       [IR_HIGH_WORD] = "(int)(BITS_OF($0) >> 32)",
                                                       [IR_LOW_WORD] = "(int)BITS_OF($0)"};
    ir_type type = node->operands[0]->type;
    if (node->op == IR_TO_INT32 && ir_is_double(type)) {
        return "double_to_int32($0)";
    }
    return (ir_is_float(type) ? of_floats : of_integers)[node->op];
}

static const char *fault(const c_printer *self, const ir_node *check) {
    source_location where = locate(&self->space->source, check->position);
    return TEXT(self, "report_fault(fault, %d, %d, %d, %d, %" PRId64 "L, x, y, z); return;", check->index,
                check->position, where.line, where.column, self->program->signature->max_iterations);
}

/* ---- Memory ---- */

static const char *offset_of(const writer *self, const ir_node *load, const char *last_index) {
    const ir_input *input = &self->signature->inputs[load->index];
    const char *suffix = input_bytes(input) > INT32_MAX ? "L" : "";
    const char *offset = NULL;
    for (int axis = 0; axis < input->rank; axis++) {
        const char *index =
            axis == input->rank - 1 ? last_index : operand_text(&self->printer, load, 1 + axis);
        offset = axis == 0 ? index
                           : TEXT(&self->printer, "(%s * %" PRId64 "%s + %s)", offset, input->shape[axis],
                                  suffix, index);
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

static const char *element_of(const c_printer *printer, const ir_node *load) {
    const writer *self = writer_of(printer);
    const ir_input *input = &self->signature->inputs[load->index];
    const ir_node *channel = load->operands[input->rank];
    if (self->cells == WIDE && is_own_load(self, load)) {
        return TEXT(&self->printer, "loaded%d[cell]", load->id);
    }
    if (self->is_aligned && input->dtype == RIDGE_FLOAT32 && input->shape[input->rank - 1] == WIDE &&
        channel->op == IR_CONSTANT && channel->number >= 0 && channel->number < WIDE) {
        return TEXT(&self->printer, "((GLOBAL const float4 *)(input%d + %s))->%c", load->index,
                    offset_of(self, load, "0"), "xyzw"[(int)channel->number]);
    }
    return TEXT(&self->printer, "input%d[%s]", load->index,
                offset_of(self, load, operand_text(printer, load, input->rank)));
}

static bool stores_wide(const writer *self, int result) {
    return self->cells == WIDE && self->printer.program->results[result].components == 1;
}

static void write_four(const writer *self, int result, const char *offset, const char *const parts[WIDE]) {
    bool is_float = self->signature->dtype == RIDGE_FLOAT32;
    const char *vector = is_float ? "float4" : "uint4";
    const char *cast = is_float ? "" : "(uint)";
    LINE(&self->printer, "*(GLOBAL %s *)(result%d + %s) = make_%s(%s%s, %s%s, %s%s, %s%s);", vector, result,
         offset, vector, cast, parts[0], cast, parts[1], cast, parts[2], cast, parts[3]);
}

static void write_store(const c_printer *printer, const ir_node *store) {
    const writer *self = writer_of(printer);
    int components = store->operand_count - 2;
    const char *offset = TEXT(&self->printer, "(row_start + x) * %d", components);
    if (stores_wide(self, store->index)) {
        LINE(&self->printer, "stored%d[cell] = %s;", store->index, operand_text(&self->printer, store, 2));
    } else if (components == WIDE && self->is_aligned && dtype_size(self->signature->dtype) == 4) {
        write_four(
            self, store->index, offset,
            (const char *[]){operand_text(&self->printer, store, 2), operand_text(&self->printer, store, 3),
                             operand_text(&self->printer, store, 4), operand_text(&self->printer, store, 5)});
    } else {
        for (int i = 0; i < components; i++) {
            LINE(&self->printer, "result%d[%s + %d] = %s;", store->index, offset, i,
                 operand_text(&self->printer, store, 2 + i));
        }
    }
}

/* ---- The kernel ---- */

static void survey(writer *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        self->has_loops |= node->op == IR_LOOP;
        self->has_limits |= node->op == IR_CHECK && node->index == FAULT_ENDLESS;
        self->layout.can_fault |= node->op == IR_CHECK;
        if (node->op == IR_LOAD && is_own_load(self, node)) {
            APPEND(self->printer.space, self->own_loads, self->own_load_count, node);
        }
        survey(self, &node->regions[0]);
        survey(self, &node->regions[1]);
    }
}

static void write_parameters(writer *self) {
    const ir_signature *signature = self->signature;
    text_buffer binds = {self->printer.space};
    LINE(&self->printer, "KERNEL(%d) " GPU_KERNEL_NAME "(", GPU_BLOCK_THREADS);
    self->printer.indent++;
    for (int i = 0; i < signature->input_count; i++) {
        const char *element = element_name(signature->inputs[i].dtype);
        if (signature->inputs[i].rank > 0) {
            LINE(&self->printer, "BUFFER(const %s, input%d),", element, i);
            text_print(&binds, "    BIND(const %s, input%d);\n", element, i);
        } else if (i < signature->argument_count) {
            self->layout.takes_float[i] = !ir_reads_double(self->printer.program, i);
            LINE(&self->printer, "%s input%d,", self->layout.takes_float[i] ? "float" : "wide", i);
        }
    }
    for (int i = 0; i < self->printer.program->result_count; i++) {
        LINE(&self->printer, "BUFFER(%s, result%d),", element_name(signature->dtype), i);
        text_print(&binds, "    BIND(%s, result%d);\n", element_name(signature->dtype), i);
    }
    if (self->layout.can_fault) {
        LINE(&self->printer, "BUFFER(long, fault),");
        text_print(&binds, "    BIND(long, fault);\n");
    }
    LINE(&self->printer, "int seed0, int seed1) {");
    text_append(self->printer.text, binds.data, binds.size);
}

static void write_coordinates(writer *self, int64_t row_threads, int64_t threads) {
    const int64_t *size = self->signature->size;
    const char *type = threads * self->cells <= INT32_MAX ? "uint" : "ulong";
    LINE(&self->printer, "const %s id = (%s)BLOCK_ID * %d + THREAD_ID;", type, type, GPU_BLOCK_THREADS);
    /* Without the second test, every block would run an endless loop up to its limit. */
    LINE(&self->printer, "if (id >= %" PRId64 "%s) return;", threads,
         self->has_limits ? " || *(volatile GLOBAL int *)fault" : "");
    LINE(&self->printer, "const %s row = %s;", type,
         threads == row_threads ? "0" : TEXT(&self->printer, "id / %" PRId64, row_threads));
    LINE(&self->printer, "const int %s = (id - row * %" PRId64 ") * %d;", self->cells == 1 ? "x" : "first",
         row_threads, self->cells);
    LINE(&self->printer, "const int y = %s;",
         size[2] == 1 ? "row" : TEXT(&self->printer, "row %% %" PRId64, size[1]));
    LINE(&self->printer, "const int z = %s;",
         size[2] == 1 ? "0" : TEXT(&self->printer, "row / %" PRId64, size[1]));
    LINE(&self->printer, "const long row_start = (long)row * %" PRId64 ";", size[0]);
}

static void write_wide_load(writer *self, const ir_node *load) {
    int id = load->id;
    const char *type = self->printer.dialect->types[load->type];
    const char *offset = offset_of(self, load, "first");
    LINE(&self->printer, "%s loaded%d[4] = {0};", type, id);
    LINE(&self->printer, "if (count == 4) {");
    LINE(&self->printer, "    const %s4 four = *(GLOBAL const %s4 *)(input%d + %s);", type, type, load->index,
         offset);
    LINE(&self->printer,
         "    loaded%d[0] = four.x, loaded%d[1] = four.y, loaded%d[2] = four.z, loaded%d[3] = four.w;", id,
         id, id, id);
    LINE(&self->printer, "} else {");
    LINE(&self->printer,
         "    UNROLL for (int i = 0; i < 3; i++) if (i < count) loaded%d[i] = input%d[%s + i];", id,
         load->index, offset);
    LINE(&self->printer, "}");
}

static void write_wide_store(writer *self, int result) {
    const char *parts[WIDE];
    for (int i = 0; i < WIDE; i++) {
        parts[i] = TEXT(&self->printer, "stored%d[%d]", result, i);
    }
    LINE(&self->printer, "if (count == 4) {");
    self->printer.indent++;
    write_four(self, result, "row_start + first", parts);
    self->printer.indent--;
    LINE(&self->printer, "} else {");
    LINE(&self->printer,
         "    UNROLL for (int i = 0; i < 3; i++) if (i < count) result%d[row_start + first + i] = "
         "stored%d[i];",
         result, result);
    LINE(&self->printer, "}");
}

static void write_wide_body(writer *self) {
    int64_t width = self->signature->size[0];
    LINE(&self->printer, "const int count = %s;",
         width % WIDE ? TEXT(&self->printer, "min(%" PRId64 " - first, 4)", width) : "4");
    for (int i = 0; i < self->own_load_count; i++) {
        write_wide_load(self, self->own_loads[i]);
    }
    for (int i = 0; i < self->printer.program->result_count; i++) {
        LINE(&self->printer, "%s stored%d[4] = {0};", element_name(self->signature->dtype), i);
    }
    LINE(&self->printer, "UNROLL for (int cell = 0; cell < 4; cell++) if (cell < count) {");
    self->printer.indent++;
    LINE(&self->printer, "const int x = first + cell;");
    print_cell(&self->printer);
    self->printer.indent--;
    LINE(&self->printer, "}");
    for (int i = 0; i < self->printer.program->result_count; i++) {
        if (stores_wide(self, i)) {
            write_wide_store(self, i);
        }
    }
}

static const c_dialect dialect = {
    {[IR_BOOL] = "bool", [IR_I32] = "int", [IR_WHOLE] = "wide", [IR_F32] = "float", [IR_F64] = "wide"},
    .function_prefix = "FUNCTION ",
    .rare_function_prefix = "RARE_FUNCTION ",
    .pattern = pattern,
    .literal = literal,
    .argument = argument,
    .element = element_of,
    .store = write_store,
    .fault = fault};

static int cells_of_a_thread(const writer *self) {
    enum { LARGEST_WIDE_COST = 400 };
    const int64_t *size = self->signature->size;
    bool rows_are_aligned = self->is_aligned && dtype_size(self->signature->dtype) == 4 &&
                            (size[0] % WIDE == 0 || size[1] * size[2] == 1);
    bool is_streaming = self->own_load_count > 0 && !self->has_loops &&
                        ir_region_cost(&self->printer.program->body) <= LARGEST_WIDE_COST;
    return rows_are_aligned && is_streaming ? WIDE : 1;
}

gpu_layout write_gpu_source(workspace *space, const compile_request *request, text_buffer *text) {
    number_unit unit = {.has_fma = true,
                        .has_doubles =
                            !request->device || (request->device->info.abilities & CAN_USE_DOUBLES),
                        .has_remainder = true};
    writer self = {start_printer(space, &dialect, unit, request->lowered, request->numbers, text),
                   request->lowered->signature, .is_aligned = request->is_aligned};
    const int64_t *size = self.signature->size;
    survey(&self, &self.printer.program->body);
    self.cells = cells_of_a_thread(&self);
    int64_t row_threads = divide_up(size[0], self.cells);
    int64_t threads = row_threads * size[1] * size[2];
    self.layout.blocks = divide_up(threads, GPU_BLOCK_THREADS);
    text_print(text, "#define SOFTWARE_DOUBLES %d\n%s\n", !unit.has_doubles, gpu_support_cl);
    print_library(&self.printer);
    text_print(text, "/* Launch %" PRId64 " blocks of %d threads%s. */\n", self.layout.blocks,
               GPU_BLOCK_THREADS, self.is_aligned ? ", with every array at a multiple of 16 bytes" : "");
    write_parameters(&self);
    write_coordinates(&self, row_threads, threads);
    if (self.cells == WIDE) {
        write_wide_body(&self);
    } else {
        print_cell(&self.printer);
    }
    text_print(text, "}\n");
    return self.layout;
}
