/* Planning a kernel for WebAssembly's vectors, and writing the function that the engine calls.
 *
 * A *version* is one plan of the kernel. Its exported function takes a *task*, which is a box of the output's
 * cells, and covers each plane of it with *rectangles*: the left border, the interior and the right border.
 */
#include "compiler/wasm/assemble.h"

#include "compiler/wasm/legalize.h"

#include <float.h>

enum {
    /* What x86-64 has; an engine keeps two of them for itself. */
    VECTOR_REGISTERS = 16,
    /* Half of a small L2 cache, since the processor is not known. */
    STRIP_BYTES = 128 << 10,
    /* An engine checks its stack on every trip of a loop, so short kernels are unrolled to about this size.
     */
    UNROLLED_NODES = 120,
    MOST_UNROLLED = 4
};

static void unroll_if_short(workspace *space, kernel_plan *plan) {
    const ir_program *program = plan->interior;
    int64_t width = program->signature->size[0];
    int64_t room =
        width == SYMBOLIC ? MOST_UNROLLED : (width - plan->left_margin - plan->right_margin) / program->lanes;
    int64_t vectors =
        min_i64(min_i64(room, MOST_UNROLLED), (int64_t)(UNROLLED_NODES / ir_region_cost(&program->body)));
    if (vectors > 1 && program->lanes > 1 && program->vectors * program->rows == 1 &&
        program->local_count == 0) {
        plan->interior = tile(space, program, (int)vectors, 1, false);
    }
}

wasm_assembly start_assembly(workspace *space, const ir_signature *signature) {
    return (wasm_assembly){{space}, {space, {.has_doubles = true}, signature->fast_math}};
}

kernel_plan plan_for_wasm(wasm_assembly *assembly, const ir_program *program, const range *numbers,
                          bool has_simd) {
    workspace *space = assembly->module.space;
    /* The planner gives doubles half the lanes. Here they take twice the registers instead. */
    int widening = program->signature->precision == PRECISION_DOUBLE ? 2 : 1;
    vector_machine machine = {has_simd ? WASM_LANES * widening : 1, VECTOR_REGISTERS / widening,
                              program->signature->size[0] == SYMBOLIC ? 0 : STRIP_BYTES};
    kernel_plan plan = plan_kernel(&assembly->library, program, numbers, &machine);
    if (plan.interior->lanes != 1 && plan.interior->lanes != WASM_LANES) {
        return plan_for_wasm(assembly, program, numbers, false);
    }
    unroll_if_short(space, &plan);
    ir_program *woven = weave(space, plan.interior);
    plan.interior = woven == plan.interior ? merge_runs(space, woven) : cut_into_pieces(space, woven);
    return plan;
}

/* The exported function, whose parameters are the addresses of a task and of the thread's scratch memory. */
typedef struct {
    wasm_function *function;
    int start[3], end[3]; /* Locals. The start along z is the current plane. */
    int done_label;
} task_writer;

enum { TASK_PARAMETER, SCRATCH_PARAMETER, TASK_PARAMETERS };

static void get(const task_writer *self, int local) {
    put_indexed(self->function, LOCAL_GET, local);
}

static int keep(const task_writer *self) {
    int local = add_local(self->function, WASM_I32);
    put_indexed(self->function, LOCAL_SET, local);
    return local;
}

static int constant(const task_writer *self, int64_t number) {
    put_i32(self->function, number);
    return keep(self);
}

static int plus(const task_writer *self, int local, int64_t number) {
    get(self, local);
    put_i32(self->function, number);
    put(self->function, I32_ADD);
    return keep(self);
}

static void push_less(const task_writer *self, int a, int b) {
    get(self, a);
    get(self, b);
    put(self->function, I32_LT_S);
}

static int extreme(const task_writer *self, ir_op op, int a, int b) {
    get(self, op == IR_MIN ? a : b);
    get(self, op == IR_MIN ? b : a);
    push_less(self, a, b);
    put(self->function, OP_SELECT);
    return keep(self);
}

static void cover(const task_writer *self, const wasm_function *rectangle, int left, int right, int top) {
    const int arguments[RECTANGLE_PARAMETERS] = {left,           right,          self->start[1],   top,
                                                 self->start[2], TASK_PARAMETER, SCRATCH_PARAMETER};
    for (int i = 0; i < RECTANGLE_PARAMETERS; i++) {
        get(self, arguments[i]);
    }
    put_indexed(self->function, OP_CALL, rectangle->index);
    put_branch(self->function, OP_BR_IF, self->done_label);
}

/* Ends the loop at `label`: it repeats, with `counter` at `next`, while that is before `end`. */
static void repeat_until(const task_writer *self, int label, int counter, int next, int end) {
    get(self, next);
    put_indexed(self->function, LOCAL_SET, counter);
    push_less(self, counter, end);
    put_branch(self->function, OP_BR_IF, label);
    put_end(self->function);
}

static void cover_packed(const task_writer *self, wasm_assembly *assembly, const kernel_plan *plan,
                         const wasm_function *interior, int start, int end) {
    int width = plan->interior->lanes * plan->interior->vectors;
    int x = plus(self, start, 0);
    int columns = put_open(self->function, OP_LOOP);
    int right = extreme(self, IR_MIN, plus(self, x, width), end);
    int left = plus(self, right, -width);
    cover(self, emit_rectangle(assembly, plan->packing, NULL), left, right,
          plus(self, self->start[1], plan->interior->rows));
    cover(self, interior, left, right, self->end[1]);
    repeat_until(self, columns, x, right, end);
}

static void cover_plane(const task_writer *self, wasm_assembly *assembly, const kernel_plan *plan,
                        const wasm_function *interior) {
    if (!plan->border && !plan->packing) {
        cover(self, interior, self->start[0], self->end[0], self->end[1]);
        return;
    }
    int64_t width = plan->interior->signature->size[0];
    int start = extreme(self, IR_MAX, self->start[0], constant(self, plan->left_margin));
    int end = extreme(self, IR_MIN, self->end[0], constant(self, width - plan->right_margin));
    const wasm_function *border = plan->border ? emit_rectangle(assembly, plan->border, NULL) : NULL;
    if (border) {
        cover(self, border, self->start[0], start, self->end[1]);
    }
    if (plan->packing) {
        cover_packed(self, assembly, plan, interior, start, end);
    } else {
        cover(self, interior, start, end, self->end[1]);
    }
    if (border) {
        cover(self, border, end, self->end[0], self->end[1]);
    }
}

wasm_version add_version(wasm_assembly *assembly, const kernel_plan *plan, const wasm_function *retreat) {
    workspace *space = assembly->module.space;
    const wasm_function *interior = emit_rectangle(assembly, plan->interior, retreat);
    task_writer self = {add_function(&assembly->module, WASM_I32, TASK_PARAMETERS, WASM_NOTHING, 0)};
    self.function->exported_name = workspace_format(space, "%d", self.function->index);
    for (int word = 0; word < 6; word++) {
        get(&self, TASK_PARAMETER);
        put_access(self.function, I32_LOAD, WASM_TASK_BOX + 4 * word);
        (word % 2 ? self.end : self.start)[word / 2] = keep(&self);
    }
    self.done_label = put_open(self.function, OP_BLOCK);
    int planes = put_open(self.function, OP_LOOP);
    cover_plane(&self, assembly, plan, interior);
    repeat_until(&self, planes, self.start[2], plus(&self, self.start[2], 1), self.end[2]);
    put_end(self.function);

    int width = plan->interior->lanes * plan->interior->vectors;
    int height = plan->interior->rows;
    return (wasm_version){
        interior,
        workspace_format(space,
                         "\"entry\":%d,\"tile\":[%d,%d],\"margins\":[%" PRId64 ",%" PRId64
                         "],\"cost\":%.6g,\"packs\":%s",
                         self.function->index, width, height, plan->left_margin, plan->right_margin,
                         fmin(ir_region_cost(&plan->interior->body) / (width * height), DBL_MAX / 2),
                         plan->packing ? "true" : "false")};
}
