/* Running a kernel's shader. Arrays pass through the context's scratch memory on their way to and from
 * textures, which are whole rows of aligned words where arrays need be neither. */
#include "compiler/glsl/glsl.h"

#include "core/clock.h"
#include "core/tensor.h"
#include "device/context.h"
#include "device/textures.h"

#include <string.h>

extern const char gather_result_glsl[];

/* A kernel that can fault is drawn in bands of rows, so that an endless loop or a cancel is noticed soon.
 * They grow until each takes about this long. */
static const double band_seconds = 0.05;
enum { FIRST_BAND_ROWS = 4, BAND_GROWTH = 4, FAULTS_AT_ONCE = 4096 };

typedef struct {
    device *owner;
    const char *source;
    shader_layout layout;
    void *program; /* Built at the first run, since of a kernel's two versions one is seldom used. */
} shader_code;

typedef struct {
    shader_code *code;
    ridge_context *context;
    const kernel_run *run;
    device *gpu;
    const texture_backend *textures;
    uint8_t *scratch;
} shader_job;

static void release_code(void *resource) {
    const shader_code *code = resource;
    if (code->program) {
        code->owner->backend->release_program(code->owner, code->program);
    }
}

const void *glsl_compile(workspace *space, const compile_request *request) {
    text_buffer source = {space};
    shader_code *code = arena_allocate(request->keep, 1, sizeof *code);
    workspace_require(space, allocated(code));
    code->owner = request->device;
    code->layout = write_shader(space, request, &source);
    code->source = arena_format(request->keep, "%s", source.data);
    workspace_require(space, allocated(code->source));
    workspace_require(space, arena_defer(request->keep, release_code, code));
    return code;
}

/* Also makes the scratch memory large enough for it. */
static ridge_status create_texture(shader_job *self, texel_format format, folded_list list, texture *made) {
    int32_t side = self->gpu->info.max_texture_side;
    if (list.width > side) {
        return fail(RIDGE_UNAVAILABLE,
                    "the kernel needs a texture of %" PRId64 " texels, and those of %s have %d x %d",
                    list.texels, self->gpu->info.name, side, side);
    }
    TRY(context_scratch(self->context, list.width * list.height * texel_bytes(format),
                        (void **)&self->scratch));
    return self->textures->create(self->gpu, format, list.width, list.height, made);
}

static bool has_host_pointers(const shader_job *self) {
    return self->context->pointers == RIDGE_POINTERS_HOST;
}

static ridge_status load_inputs(shader_job *self, texture *inputs) {
    const shader_layout *layout = &self->code->layout;
    const ir_signature *signature = self->run->lowered->signature;
    const device_backend *backend = self->gpu->backend;
    TRY(create_texture(self, TEXELS_R32UI, layout->inputs, inputs));
    for (int i = 0; i < signature->input_count; i++) {
        int64_t bytes = input_bytes(&signature->inputs[i]);
        if (bytes > 0) {
            TRY((has_host_pointers(self) ? backend->upload : backend->copy)(
                self->gpu, self->scratch + 4 * layout->input_starts[i], self->run->arrays[i], bytes));
        }
    }
    return self->textures->load(self->gpu, *inputs, self->scratch, inputs->width);
}

static void set_numbers(const kernel_run *run, const shader_layout *layout, uint32_t numbers[][2]) {
    const ir_signature *signature = run->lowered->signature;
    memcpy(numbers[NUMBER_SEED], run->seed, sizeof run->seed);
    numbers[NUMBER_OPAQUE][0] = PROBE_TRIPS;
    for (int i = 0; i < signature->argument_count; i++) {
        float single = (float)run->numbers[i];
        if (layout->takes_float[i]) {
            memcpy(numbers[NUMBER_INPUTS + i], &single, sizeof single);
        } else {
            memcpy(numbers[NUMBER_INPUTS + i], &run->numbers[i], sizeof run->numbers[i]);
        }
    }
}

static ridge_status explain(const shader_job *self, uint32_t code, int64_t texel) {
    const int64_t *size = self->run->lowered->signature->size;
    int64_t cell = texel / self->code->layout.cell_texels;
    kernel_fault fault = {(int32_t)(code % FAULT_CODES),
                          (int32_t)(code / FAULT_CODES),
                          {(int32_t)(cell % size[0]), (int32_t)(cell / size[0] % size[1]),
                           (int32_t)(cell / size[0] / size[1])}};
    if (fault.kind != FAULT_LOOPS_CUT) {
        return explain_fault(self->run, &fault);
    }
    return fail(
        RIDGE_UNAVAILABLE,
        "%s: the driver of %s stopped the kernel's loops before they ended (llvmpipe allows a cell 65,535 "
        "iterations in all); if they do end, spread them over more cells or steps, or use another device",
        self->run->source->name, self->gpu->info.name);
}

static ridge_status check_band(const shader_job *self, texture faults, row_span rows) {
    int64_t first = (int64_t)rows.first * faults.width;
    int64_t count = min_i64((int64_t)rows.count * faults.width, self->code->layout.cells.texels - first);
    TRY(self->textures->store(self->gpu, faults, rows, self->scratch, faults.width));
    for (int64_t done = 0; done < count; done += FAULTS_AT_ONCE) {
        uint32_t codes[FAULTS_AT_ONCE];
        int64_t batch = min_i64(FAULTS_AT_ONCE, count - done);
        TRY(ridge_download(self->context, codes, self->scratch + 4 * done, 4 * batch));
        for (int64_t i = 0; i < batch; i++) {
            TRY(codes[i] ? explain(self, codes[i], first + done + i) : RIDGE_OK);
        }
    }
    return RIDGE_OK;
}

static ridge_status draw_in_bands(shader_job *self, shader_draw *draw) {
    texture *faults = &draw->outputs[1];
    TRY(create_texture(self, TEXELS_R32UI, self->code->layout.cells, faults));
    for (int32_t first = 0, wanted = FIRST_BAND_ROWS; first < faults->height; first += draw->rows.count) {
        double start = now_seconds();
        draw->rows = (row_span){first, (int32_t)min_i64(wanted, faults->height - first)};
        TRY(check_cancelled(&self->context->pool));
        TRY(self->textures->draw(self->gpu, draw));
        TRY(check_band(self, *faults, draw->rows));
        wanted = draw->rows.count * (now_seconds() - start < band_seconds ? BAND_GROWTH : 1);
    }
    return RIDGE_OK;
}

/* Replaces `*words`, which holds the cells, by a texture with just the bytes of one result. */
static ridge_status gather_result(shader_job *self, int result, texture *words) {
    const shader_layout *layout = &self->code->layout;
    const int *starts = layout->result_starts + result;
    folded_list list = fold_list(divide_up(result_bytes(self->run->lowered, result), 4));
    int64_t element_bits = min_i64(8 * dtype_size(self->run->lowered->signature->dtype), 32);
    const uint32_t numbers[][2] = {
        {(uint32_t)(layout->cell_texels * layout->texel_words), (uint32_t)layout->texel_words},
        {(uint32_t)starts[0], (uint32_t)(starts[1] - starts[0])},
        {(uint32_t)list.width, (uint32_t)element_bits}};
    shader_draw draw = {.inputs = {*words}, .numbers = numbers, .number_count = COUNT_OF(numbers)};
    TRY(device_kernel(self->gpu, gather_result_glsl, "", "gather", &draw.program));
    TRY(create_texture(self, TEXELS_R32UI, list, words));
    draw.outputs[0] = *words;
    return self->textures->draw(self->gpu, &draw);
}

static ridge_status store_result(shader_job *self, int result, texture cells) {
    const ir_program *program = self->run->lowered;
    const device_backend *backend = self->gpu->backend;
    int64_t bytes = result_bytes(program, result);
    if (bytes == 0) {
        return RIDGE_OK;
    }
    texture words = cells;
    bool fills_cells = bytes == self->code->layout.cells.texels * texel_bytes(cells.format);
    TRY(fills_cells ? RIDGE_OK : gather_result(self, result, &words));
    TRY(self->textures->store(self->gpu, words, all_rows(words), self->scratch, words.width));
    if (!fills_cells) {
        self->textures->recycle(self->gpu, words);
    }
    return (has_host_pointers(self) ? backend->download : backend->copy)(
        self->gpu, self->run->results[result], self->scratch, bytes);
}

static ridge_status run_shader(shader_job *self) {
    shader_code *code = self->code;
    const shader_layout *layout = &code->layout;
    const ir_program *program = self->run->lowered;
    uint32_t numbers[NUMBER_INPUTS + MAX_INPUTS][2] = {0};
    set_numbers(self->run, layout, numbers);
    TRY(code->program ? RIDGE_OK : self->gpu->backend->build(self->gpu, code->source, "", &code->program));
    shader_draw draw = {code->program, .numbers = (const uint32_t(*)[2])numbers,
                        .number_count = NUMBER_INPUTS + program->signature->argument_count};
    TRY(layout->inputs.texels > 0 ? load_inputs(self, &draw.inputs[0]) : RIDGE_OK);
    TRY(create_texture(self, layout->texel_words == 1 ? TEXELS_R32UI : TEXELS_RGBA32UI, layout->cells,
                       &draw.outputs[0]));
    TRY(layout->can_fault ? draw_in_bands(self, &draw) : self->textures->draw(self->gpu, &draw));
    for (int i = 0; i < program->result_count; i++) {
        TRY(store_result(self, i, draw.outputs[0]));
    }
    return RIDGE_OK;
}

ridge_status glsl_run(const void *code, ridge_context *context, const kernel_run *run) {
    shader_job self = {(shader_code *)code, context, run, context->device,
                       context->device->backend->textures};
    TRY(check_cancelled(&context->pool));
    TRY(self.textures->begin(self.gpu));
    ridge_status status = run_shader(&self);
    self.textures->end(self.gpu);
    return status;
}
