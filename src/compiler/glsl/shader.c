/* Laying out a kernel's memory, and putting its shader together. */
#include "compiler/glsl/dialect.h"

#include "core/tensor.h"

extern const char shader_basics_glsl[], shader_main_glsl[];

/* The largest textures of most drivers, and small enough that an offset in bytes fits an int. */
enum { MAX_TEXELS = 1 << 28 };

/* About square, since a driver's limit is on the side. */
folded_list fold_list(int64_t texels) {
    int bits = 0;
    while (INT64_C(1) << 2 * bits < texels) {
        bits++;
    }
    return (folded_list){texels, bits, INT64_C(1) << bits, divide_up(texels, INT64_C(1) << bits)};
}

folded_list fold_or_refuse(workspace *space, double texels, const char *what) {
    if (texels > MAX_TEXELS) {
        workspace_require(space, fail(RIDGE_UNAVAILABLE,
                                      "the kernel's %s need %.0f texels, and a shader can have %d", what,
                                      texels, MAX_TEXELS));
    }
    return fold_list((int64_t)texels);
}

static shader_layout lay_out(workspace *space, const ir_program *program) {
    const ir_signature *signature = program->signature;
    shader_layout layout = {0};
    int64_t input_words = 0;
    for (int i = 0; i < signature->input_count; i++) {
        layout.input_starts[i] = input_words;
        layout.takes_float[i] = !ir_reads_double(program, i);
        input_words += divide_up(input_bytes(&signature->inputs[i]), 4);
    }
    int words = 0;
    for (int i = 0; i < program->result_count; i++) {
        words += program->results[i].components * (signature->dtype == RIDGE_FLOAT64 ? 2 : 1);
        layout.result_starts[i + 1] = words;
    }
    layout.texel_words = words > 1 ? 4 : 1;
    layout.cell_texels = (int)max_i64(divide_up(words, 4), 1);
    double cells = (double)(signature->size[0] * signature->size[1] * signature->size[2]);
    layout.inputs = fold_or_refuse(space, (double)input_words, "arrays");
    layout.cells = fold_or_refuse(space, cells * layout.cell_texels, "results");
    return layout;
}

static void write_constants(const c_printer *self, const shader_layout *layout) {
    const ir_signature *signature = self->program->signature;
    LINE(self, "#define OUTPUT_SIZE ivec3(%" PRId64 ", %" PRId64 ", %" PRId64 ")", signature->size[0],
         signature->size[1], signature->size[2]);
    LINE(self, "#define OUTPUT_WIDTH_BITS %d", layout->cells.width_bits);
    LINE(self, "#define INPUT_WIDTH_BITS %d", layout->inputs.width_bits);
    LINE(self, "#define CELL_TEXELS %d", layout->cell_texels);
    LINE(self, "#define NUMBER_COUNT %d", NUMBER_INPUTS + signature->argument_count);
    LINE(self, "#define CAN_FAULT %d", layout->can_fault);
    LINE(self, "#define OPAQUE_NUMBERS numbers[%d]", NUMBER_OPAQUE);
    LINE(self, "#define LOOPS_CUT %du\n", FAULT_LOOPS_CUT);
}

/* Any loop may be cut short: see shader_main.glsl. */
static bool can_fault(const c_printer *self) {
    bool found = ir_has_operation(&self->program->body, IR_CHECK) || ir_has_loop(&self->program->body);
    for (int i = 0; i < self->library.function_count; i++) {
        found |= ir_has_loop(&self->library.functions[i]->body);
    }
    return found;
}

shader_layout write_shader(workspace *space, const compile_request *request, text_buffer *text) {
    shader_writer self = {
        start_printer(space, &glsl_dialect, (number_unit){0}, request->lowered, request->numbers, text)};
    check_shader_size(&self.printer);
    self.layout = lay_out(space, self.printer.program);
    self.layout.can_fault = can_fault(&self.printer);
    write_constants(&self.printer, &self.layout);
    text_print(text, "%s\n", shader_basics_glsl);
    print_library(&self.printer);
    text_print(text, "%s\nvoid compute_cell(int x, int y, int z) {\n", shader_main_glsl);
    self.printer.indent = 1;
    print_cell(&self.printer);
    text_print(text, "}\n");
    return self.layout;
}

static void describe_input(text_buffer *text, const ir_signature *signature, const shader_layout *layout,
                           int index) {
    const ir_input *input = &signature->inputs[index];
    if (input->rank == 0 && !input->constant_name) {
        text_print(text, " * Argument %d is numbers[%d]: the %s.\n", index + 1, NUMBER_INPUTS + index,
                   layout->takes_float[index] ? "bits of a float32, and 0"
                                              : "low and the high word of a float64");
    } else if (input->rank > 0) {
        text_print(text, " * %s %d, of %s, starts at word %" PRId64 " of texture0.\n",
                   input->constant_name ? "Constant" : "Argument",
                   index + 1 - (input->constant_name ? signature->argument_count : 0),
                   dtype_name(input->dtype), layout->input_starts[index]);
    }
}

void emit_glsl(workspace *space, const compile_request *request, text_buffer *text) {
    const ir_signature *signature = request->lowered->signature;
    compile_request for_any_numbers = *request;
    for_any_numbers.numbers = NULL;
    text_buffer shader = {space};
    shader_layout layout = write_shader(space, &for_any_numbers, &shader);
    text_print(text,
               "#version 300 es\n"
               "/* A fragment shader made by Ridge " RIDGE_VERSION ". It also builds as version 320.\n *\n"
               " * Draw all of a %" PRId64 " x %" PRId64
               " %s texture. Cells follow one another in it, x first.\n"
               " * Each has a word for each component of its results, or two for a float64, in %d texel%s.\n",
               layout.cells.width, layout.cells.height, layout.texel_words == 1 ? "R32UI" : "RGBA32UI",
               layout.cell_texels, layout.cell_texels == 1 ? "" : "s");
    if (layout.can_fault) {
        text_print(text, " * The second output is R32UI. Unless it is all 0, the results are wrong.\n");
    }
    if (layout.inputs.texels > 0) {
        text_print(text, " * texture0 is R32UI, %" PRId64 " x %" PRId64 ", and holds the arrays' bytes.\n",
                   layout.inputs.width, layout.inputs.height);
    }
    for (int i = 0; i < signature->input_count; i++) {
        describe_input(text, signature, &layout, i);
    }
    text_print(text,
               " * numbers[%d] is any seed for Math.random, and numbers[%d] must be (%d, 0). */\n"
               "#if __VERSION__ < 320\n#define precise\n#endif\n\n%s",
               NUMBER_SEED, NUMBER_OPAQUE, PROBE_TRIPS, shader.data);
}
