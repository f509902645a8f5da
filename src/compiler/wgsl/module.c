/* Giving a kernel's arrays their bindings, and putting its shader together.
 *
 * Binding 0 is the uniform `numbers`. The arrays that are read come next, then the results, and last the
 * report of a fault, if there can be one. An array lies in its buffer as it does in memory, padded to 16
 * bytes. */
#include "compiler/wgsl/wgsl.h"

#include "compiler/passes/passes.h"
#include "compiler/wgsl/dialect.h"
#include "core/tensor.h"

extern const char module_basics_wgsl[], module_faults_wgsl[];

/* What every WebGPU device allows. */
enum { STORAGE_BINDINGS = MAX_BINDINGS - 1, MOST_WORKGROUPS = 65535, WORKGROUP = 64, WORKGROUP_SIDE = 8 };

typedef struct {
    int first_result, count; /* The fault's binding comes after these. */
    int64_t quads[MAX_BINDINGS];
    int workgroup[2];
    int64_t dispatch[3];
    bool is_folded; /* The groups are numbered in one list, because an axis is too long for a dispatch. */
} module_layout;

static bool can_fault(const wgsl_writer *self) {
    return self->plan.has_checks || self->plan.may_be_cut;
}

static array_place place_array(workspace *space, module_layout *layout, int64_t bytes, int last_binding) {
    int binding = layout->count <= last_binding ? layout->count++ : last_binding;
    array_place place = {binding, layout->quads[binding]};
    layout->quads[binding] += max_i64(divide_up(bytes, RUN_BYTES), 1);
    if (layout->quads[binding] * RUN_BYTES > INT32_MAX) {
        workspace_require(space,
                          fail(RIDGE_UNAVAILABLE,
                               "the kernel needs a buffer of %" PRId64 " bytes, and a shader can index %d",
                               layout->quads[binding] * RUN_BYTES, INT32_MAX));
    }
    return place;
}

static void assign_bindings(wgsl_writer *self, const ir_program *lowered, module_layout *layout) {
    workspace *space = self->plan.printer.space;
    int last = STORAGE_BINDINGS - can_fault(self);
    layout->count = 1;
    for (int i = 0; i < lowered->signature->input_count; i++) {
        if (self->plan.is_read[i]) {
            self->inputs[i] =
                place_array(space, layout, input_bytes(&lowered->signature->inputs[i]), last - 1);
            self->holds_quads[self->inputs[i].binding] |= self->plan.is_read_in_quads[i];
        }
    }
    layout->first_result = layout->count;
    for (int i = 0; i < lowered->result_count; i++) {
        self->results[i] = place_array(space, layout, result_bytes(lowered, i), last);
    }
}

static void choose_dispatch(const int64_t *groups, module_layout *layout) {
    bool is_square = groups[1] >= WORKGROUP_SIDE / 2 && groups[0] >= WORKGROUP_SIDE / 2;
    layout->workgroup[0] = is_square ? WORKGROUP_SIDE : WORKGROUP;
    layout->workgroup[1] = WORKGROUP / layout->workgroup[0];
    /* Rows that are much shorter than a workgroup would leave most of it idle. */
    layout->is_folded = !is_square && groups[0] < WORKGROUP && groups[1] * groups[2] > 1;
    for (int axis = 0; axis < 3; axis++) {
        layout->dispatch[axis] = divide_up(groups[axis], axis < 2 ? layout->workgroup[axis] : 1);
        layout->is_folded |= layout->dispatch[axis] > MOST_WORKGROUPS;
    }
    if (layout->is_folded) {
        int64_t workgroups = max_i64(divide_up(groups[0] * groups[1] * groups[2], WORKGROUP), 1);
        layout->workgroup[0] = WORKGROUP;
        layout->workgroup[1] = 1;
        layout->dispatch[1] = divide_up(workgroups, MOST_WORKGROUPS);
        layout->dispatch[0] = divide_up(workgroups, layout->dispatch[1]);
        layout->dispatch[2] = 1;
    }
}

static bool is_number_argument(const ir_signature *signature, int input) {
    return input < signature->argument_count && signature->inputs[input].rank == 0;
}

static void print_bindings(const wgsl_writer *self, const module_layout *layout) {
    const c_printer *printer = &self->plan.printer;
    const ir_signature *signature = self->plan.signature;
    LINE(printer, "@group(0) @binding(0) var<uniform> numbers: array<vec4u, %d>;",
         NUMBER_INPUTS + signature->argument_count);
    for (int i = 1; i < layout->count; i++) {
        bool is_result = i >= layout->first_result;
        LINE(printer, "@group(0) @binding(%d) var<storage, %s> buffer%d: array<%s>;", i,
             is_result ? "read_write" : "read", i,
             is_result && dtype_size(signature->dtype) < 4 ? "atomic<u32>"
             : self->holds_quads[i]                        ? "vec4u"
                                                           : "u32");
    }
    if (can_fault(self)) {
        LINE(printer, "@group(0) @binding(%d) var<storage, read_write> report: Report;", layout->count);
        LINE(printer, "const LOOPS_CUT = %du;\n\n%s", FAULT_LOOPS_CUT, module_faults_wgsl);
    }
}

static void print_coordinates(const c_printer *printer, const module_layout *layout) {
    const int64_t *groups = printer->program->signature->size;
    LINE(printer, "const groups = vec3u(%" PRId64 ", %" PRId64 ", %" PRId64 ");", max_i64(groups[0], 1),
         max_i64(groups[1], 1), max_i64(groups[2], 1));
    if (layout->is_folded) {
        LINE(printer, "let index = id.y * %" PRId64 "u + id.x;", layout->dispatch[0] * WORKGROUP);
        LINE(printer, "let place = vec3u(index %% groups.x, index / groups.x %% groups.y, index / groups.x / "
                      "groups.y);");
    } else {
        LINE(printer, "let place = id;");
    }
    LINE(printer, "if (any(place >= groups)) { return; }");
    LINE(printer, "let x = i32(place.x);");
    LINE(printer, "let y = i32(place.y);");
    LINE(printer, "let z = i32(place.z);");
}

static void print_entry(wgsl_writer *self, const module_layout *layout) {
    c_printer *printer = &self->plan.printer;
    LINE(printer, "@compute @workgroup_size(%d, %d)", layout->workgroup[0], layout->workgroup[1]);
    LINE(printer, "fn main(@builtin(global_invocation_id) id: vec3u) {");
    printer->indent = 1;
    print_coordinates(printer, layout);
    LINE(printer, "opaque_zero = numbers[%d].y;", NUMBER_OPAQUE);
    LINE(printer, "let seed = numbers[%d].xy;", NUMBER_SEED);
    for (int i = 0; i < self->plan.signature->input_count; i++) {
        if (is_number_argument(self->plan.signature, i)) {
            LINE(printer, "let number%d = numbers[%d].xy;", i, NUMBER_INPUTS + i);
        }
    }
    if (can_fault(self)) {
        LINE(printer, "if (has_failed()) { return; }");
        LINE(printer, "var fault = 0u;");
    }
    print_cell(printer);
    if (can_fault(self)) {
        LINE(printer, "report_fault(fault, numbers[%d].x, place);", NUMBER_OPAQUE);
    }
    text_print(printer->text, "}\n");
}

static module_layout write_module(wgsl_writer *self, workspace *space, const compile_request *request,
                                  shader_packing packing, text_buffer *code) {
    self->plan = plan_shader(space, &wgsl_dialect, request->lowered, request->numbers,
                             (group_wishes){packing, QUAD, QUAD}, code);
    module_layout layout = {0};
    assign_bindings(self, request->lowered, &layout);
    choose_dispatch(self->plan.printer.program->signature->size, &layout);
    print_bindings(self, &layout);
    text_print(code, "\n%s\n", module_basics_wgsl);
    print_library(&self->plan.printer);
    print_entry(self, &layout);
    return layout;
}

void describe_wgsl(workspace *space, const compile_request *request, shader_packing packing,
                   text_buffer *code, text_buffer *layout) {
    wgsl_writer self = {0};
    module_layout module = write_module(&self, space, request, packing, code);
    start_layout(&self.plan, layout);
    text_print(layout, ", \"dispatch\": [%" PRId64 ", %" PRId64 ", %" PRId64 "], \"buffers\": [",
               module.dispatch[0], module.dispatch[1], module.dispatch[2]);
    for (int binding = 1; binding < module.count; binding++) {
        bool is_result = binding >= module.first_result;
        const array_place *places = is_result ? self.results : self.inputs;
        int count = is_result ? request->lowered->result_count : self.plan.signature->input_count;
        text_print(layout, "%s{\"isResult\": %s, \"bytes\": %" PRId64 ", \"arrays\": [",
                   binding > 1 ? ", " : "", is_result ? "true" : "false", module.quads[binding] * RUN_BYTES);
        for (int i = 0; i < count; i++) {
            if (places[i].binding == binding) {
                text_print(layout, "%s{\"index\": %d, \"start\": %" PRId64 "}", places[i].start ? ", " : "",
                           i, places[i].start * RUN_BYTES);
            }
        }
        text_print(layout, "]}");
    }
    text_print(layout, "]}");
}

static void describe_input(const wgsl_writer *self, int index, text_buffer *text) {
    const ir_signature *signature = self->plan.signature;
    const ir_input *input = &signature->inputs[index];
    if (is_number_argument(signature, index)) {
        text_print(text, "// Argument %d is numbers[%d].xy: the %s.\n", index + 1, NUMBER_INPUTS + index,
                   ir_reads_double(self->plan.printer.program, index) ? "low and the high word of a float64"
                                                                      : "bits of a float32, and 0");
    } else if (self->plan.is_read[index]) {
        text_print(text, "// %s %d, of %s, starts at byte %" PRId64 " of binding %d.\n",
                   input->constant_name ? "Constant" : "Argument",
                   index + 1 - (input->constant_name ? signature->argument_count : 0),
                   dtype_name(input->dtype), self->inputs[index].start * RUN_BYTES,
                   self->inputs[index].binding);
    }
}

void emit_wgsl(workspace *space, const compile_request *request, text_buffer *text) {
    compile_request for_any_numbers = *request;
    for_any_numbers.numbers = NULL;
    text_buffer code = {space};
    wgsl_writer self = {0};
    module_layout layout = write_module(&self, space, &for_any_numbers, PACK_FOR_GPU, &code);
    text_print(text,
               "// A compute shader made by Ridge " RIDGE_VERSION ".\n//\n"
               "// Dispatch %" PRId64 " x %" PRId64 " x %" PRId64
               " workgroups. An invocation computes %d x %d cells.\n",
               layout.dispatch[0], layout.dispatch[1], layout.dispatch[2], self.plan.columns, self.plan.rows);
    for (int i = 0; i < self.plan.signature->input_count; i++) {
        describe_input(&self, i, text);
    }
    for (int i = 0; i < request->lowered->result_count; i++) {
        text_print(text, "// Result %d, of %s, starts at byte %" PRId64 " of binding %d.\n", i + 1,
                   dtype_name(self.plan.signature->dtype), self.results[i].start * RUN_BYTES,
                   self.results[i].binding);
    }
    if (can_fault(&self)) {
        text_print(text, "// Binding %d is 32 bytes of zeros. Unless they stay so, the results are wrong.\n",
                   layout.count);
    }
    text_print(text,
               "// Pad each buffer to a multiple of 16 bytes.\n"
               "// numbers[%d].xy is any seed for Math.random, and numbers[%d].xy must be (%d, 0).\n\n%s",
               NUMBER_SEED, NUMBER_OPAQUE, PROBE_TRIPS, code.data);
}
