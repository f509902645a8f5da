/* The fragment shader for WebGL2, where arrays stay on the device from one kernel to the next.
 *
 * Each array has a texture of its own, RGBA32UI, which holds its bytes folded into rows. A fragment draws one
 * texel: a group of cells, or a part of a long cell. Where those texels are already the bytes of the one
 * result, the shader is *direct*. Otherwise the runtime gathers each result from them. */
#include "compiler/glsl/dialect.h"

#include "compiler/passes/passes.h"
#include "core/tensor.h"

extern const char shader_basics_glsl[], web_main_glsl[];

/* Every WebGL2 device has textures of this side. */
enum { SAFE_SIDE = 2048, NARROWEST_PICTURE = 16 };

typedef struct {
    shader_plan plan;
    int result_starts[RIDGE_KERNEL_MAX_RESULTS + 1]; /* In a cell's words. */
    int cell_words;
} web_writer;

static const char *element(const c_printer *self, const ir_node *load) {
    ridge_dtype dtype = self->program->signature->inputs[load->index].dtype;
    const char *address = operand_text(self, load, 1);
    int bytes = (int)dtype_size(dtype);
    if (load->op == IR_LOAD_RUNS) {
        return TEXT(self, "%s(quad%d(%s))", load->type == IR_F32 ? "uintBitsToFloat" : "ivec4", load->index,
                    address);
    }
    if (bytes == 8) {
        return TEXT(self, "pair_in(quad%d(%s >> 1), %s)", load->index, address, address);
    }
    if (bytes == 4) {
        return TEXT(self, "%s(word_in(quad%d(%s >> 2), %s))",
                    load->type == IR_F32 ? "uintBitsToFloat" : "int", load->index, address, address);
    }
    return TEXT(self, "int(%s(to_top(quad%d(%s >> %d), %d * %s, %d)) >> %d)",
                dtype == RIDGE_INT8 || dtype == RIDGE_INT16 ? "int" : "", load->index, address, 5 - bytes,
                bytes, address, bytes, 32 - 8 * bytes);
}

static void store(const c_printer *printer, const ir_node *node) {
    const web_writer *self = (const web_writer *)printer;
    print_texel_words(printer, node,
                      (int)node->operands[0]->number * self->cell_words + self->result_starts[node->index]);
}

static void print_inputs(const shader_plan *plan, text_buffer *layout) {
    const c_printer *printer = &plan->printer;
    text_print(layout, ", \"textures\": [");
    for (int i = 0, unit = 0; i < plan->signature->input_count; i++) {
        if (plan->is_read[i]) {
            double quads = (double)divide_up(input_bytes(&plan->signature->inputs[i]), RUN_BYTES);
            int bits = fold_or_refuse(printer->space, quads, "arrays").width_bits;
            LINE(printer, "uniform usampler2D input%d;", i);
            LINE(printer,
                 "uvec4 quad%d(int at) { return texelFetch(input%d, ivec2(at & %d, at >> %d), 0); }\n", i, i,
                 (1 << bits) - 1, bits);
            text_print(layout, "%s%d", unit++ ? ", " : "", i);
        }
    }
    text_print(layout, "]");
}

static void lay_out_cell(web_writer *self, const ir_program *lowered) {
    for (int i = 0; i < lowered->result_count; i++) {
        self->cell_words +=
            lowered->results[i].components * (lowered->signature->dtype == RIDGE_FLOAT64 ? 2 : 1);
        self->result_starts[i + 1] = self->cell_words;
    }
}

void describe_glsl(workspace *space, const compile_request *request, shader_packing packing,
                   text_buffer *code, text_buffer *layout) {
    c_dialect dialect = glsl_dialect;
    dialect.element = element;
    dialect.store = store;
    web_writer self = {0};
    lay_out_cell(&self, request->lowered);
    int most_columns = self.cell_words == 1 || self.cell_words == 2 ? QUAD / self.cell_words : 1;
    self.plan = plan_shader(space, &dialect, request->lowered, request->numbers,
                            (group_wishes){packing, most_columns, 1, true}, code);
    c_printer *printer = &self.plan.printer;
    const ir_signature *signature = self.plan.signature;
    const int64_t *groups = printer->program->signature->size;
    int group_texels = (int)max_i64(divide_up((int64_t)self.plan.columns * self.cell_words, QUAD), 1);
    int64_t row_texels = groups[0] * group_texels;
    double rows = (double)groups[1] * (double)groups[2];
    folded_list drawn = fold_or_refuse(space, (double)row_texels * rows, "results");
    bool has_no_gaps = self.plan.columns * self.cell_words % QUAD == 0 &&
                       (rows == 1 || signature->size[0] % self.plan.columns == 0);
    bool could_be_direct =
        has_no_gaps && request->lowered->result_count == 1 && dtype_size(signature->dtype) >= 4;
    /* Fragments that are neighbours run in step, so where loops are uneven their cells should be neighbours
     * too. */
    bool is_picture = (!could_be_direct || (self.plan.has_uneven_loops && row_texels != drawn.width)) &&
                      rows >= NARROWEST_PICTURE && rows <= SAFE_SIDE && row_texels >= NARROWEST_PICTURE &&
                      row_texels <= SAFE_SIDE;
    bool is_direct = could_be_direct && !is_picture;

    LINE(printer, "#version 300 es\n#define precise");
    LINE(printer, "#define GROUPS uvec3(%" PRId64 ", %" PRId64 ", %" PRId64 ")", groups[0], groups[1],
         groups[2]);
    LINE(printer, "#define GROUP_TEXELS %du", group_texels);
    LINE(printer, "#define IS_PICTURE %d", is_picture);
    LINE(printer, "#define OUTPUT_WIDTH_BITS %d", drawn.width_bits);
    LINE(printer, "#define NUMBER_COUNT %d", NUMBER_INPUTS + signature->argument_count);
    LINE(printer, "#define CAN_FAULT %d", self.plan.has_checks || self.plan.may_be_cut);
    LINE(printer, "#define OPAQUE_NUMBERS numbers[%d]", NUMBER_OPAQUE);
    LINE(printer, "#define LOOPS_CUT %du\n\n%s", FAULT_LOOPS_CUT, shader_basics_glsl);
    print_library(printer);
    LINE(printer, "%s", web_main_glsl);
    start_layout(&self.plan, layout);
    print_inputs(&self.plan, layout);
    LINE(printer, "void compute_group(int x, int y, int z) {");
    printer->indent = 1;
    print_cell(printer);
    text_print(code, "}\n");

    text_print(layout,
               ", \"isDirect\": %s, \"width\": %" PRId64 ", \"height\": %" PRId64 ", \"rowTexels\": %" PRId64
               ", \"cellWords\": %d, \"resultStarts\": [0",
               is_direct ? "true" : "false", is_picture ? row_texels : drawn.width,
               is_picture ? (int64_t)rows : drawn.height, row_texels,
               group_texels * QUAD / self.plan.columns);
    for (int i = 1; i <= request->lowered->result_count; i++) {
        text_print(layout, ", %d", self.result_starts[i]);
    }
    text_print(layout, "]}");
}
