/* The `reference` device: runs the lowered program as it is, one cell at a time, with a double for each node.
 * It is what every other target is checked against, so it takes no shortcuts. */
#include "compiler/targets/interpreter.h"

#include "compiler/targets/host_tasks.h"
#include "core/tensor.h"

#include <stdlib.h>
#include <string.h>

/* How much slower than native code it is, for sharing out work. */
enum { SLOWDOWN = 20 };

typedef struct {
    const kernel_run *run;
    const atomic_bool *cancelled;
    kernel_fault *fault;
    int32_t cell[3];
    int coordinates[3]; /* The ids of their leaves, or else a spare place in `values`. */
    double *values;     /* By id. */
    double *carried;    /* A jump's operands, on their way to the phis. */
    double *locals;     /* All the local arrays, end to end. */
    int *local_starts;
    cell_tally *tally; /* Or NULL. */
} interpreter;

/* What a region gives in place of a jump's target when the call has to end. */
static const ir_node stopped;

static double operand(const interpreter *self, const ir_node *node, int index) {
    return self->values[node->operands[index]->id];
}

static double load(const interpreter *self, const ir_node *node) {
    const ir_input *input = &self->run->lowered->signature->inputs[node->index];
    int64_t offset = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        offset = offset * input->shape[axis] + (int64_t)operand(self, node, 1 + axis);
    }
    if (self->tally) {
        element_span *read = &self->tally->reads[node->index];
        read->first = read->end ? min_i64(read->first, offset) : offset;
        read->end = max_i64(read->end, offset + 1);
    }
    const uint8_t *array = self->run->arrays[node->index];
    if (input->dtype == RIDGE_FLOAT32) {
        float single = 0;
        memcpy(&single, array + offset * (int64_t)sizeof single, sizeof single);
        return single;
    }
    double element = dtype_load(input->dtype, array + offset * dtype_size(input->dtype));
    return node->type == IR_I32 ? to_int32(element) : element;
}

static double *local_element(const interpreter *self, const ir_node *node) {
    return &self->locals[self->local_starts[node->index] + (int)operand(self, node, 1)];
}

static void store(const interpreter *self, const ir_node *node) {
    const ir_signature *signature = self->run->lowered->signature;
    int64_t size = dtype_size(signature->dtype);
    int components = node->operand_count - 2;
    int64_t cell = (self->cell[2] * signature->size[1] + self->cell[1]) * signature->size[0] + self->cell[0];
    uint8_t *out = (uint8_t *)self->run->results[node->index] + cell * components * size;
    for (int i = 0; i < components; i++) {
        double number = operand(self, node, 2 + i);
        ir_type type = node->operands[2 + i]->type;
        union {
            double wide;
            float single;
            int32_t integer; /* Its first bytes are its low ones. */
        } element = {number};
        if (type == IR_F32) {
            element.single = (float)number;
        } else if (type == IR_I32) {
            element.integer = (int32_t)number;
        }
        memcpy(out + i * size, &element, (size_t)size);
    }
}

static const ir_node *stop(const interpreter *self, fault_kind kind, const ir_node *node) {
    *self->fault =
        (kernel_fault){(int32_t)kind, node->position, {self->cell[0], self->cell[1], self->cell[2]}};
    return &stopped;
}

static void set_phis(const interpreter *self, const ir_node *construct, const ir_node *from) {
    for (int i = 0; i < construct->phi_count; i++) {
        self->carried[i] = operand(self, from, i);
    }
    for (int i = 0; i < construct->phi_count; i++) {
        self->values[construct->phis[i]->id] = self->carried[i];
    }
}

static const ir_node *run_region(interpreter *self, const ir_region *region);

static const ir_node *run_loop(interpreter *self, const ir_node *loop) {
    set_phis(self, loop, loop);
    for (int64_t trips = 1;; trips++) {
        const ir_node *target = run_region(self, &loop->regions[0]);
        if (target != loop) {
            return target;
        }
        if (loop->limit && trips > loop->limit) {
            return stop(self, FAULT_ENDLESS, loop);
        }
        if (atomic_load_explicit(self->cancelled, memory_order_relaxed)) {
            return &stopped;
        }
    }
}

/* Returns where it jumps to, or else the node itself. */
static const ir_node *run_node(interpreter *self, const ir_node *node) {
    switch (node->op) {
    case IR_LOAD:
        self->values[node->id] = operand(self, node, 0) != 0 ? load(self, node) : 0;
        return node;
    case IR_LOCAL_LOAD:
        self->values[node->id] = operand(self, node, 0) != 0 ? *local_element(self, node) : 0;
        return node;
    case IR_LOCAL_STORE:
        if (operand(self, node, 0) != 0) {
            *local_element(self, node) = operand(self, node, 2);
        }
        return node;
    case IR_STORE:
        if (!self->tally) {
            store(self, node);
        }
        return node;
    case IR_CHECK:
        return operand(self, node, 0) != 0 ? stop(self, (fault_kind)node->index, node) : node;
    case IR_IF:
        return run_region(self, &node->regions[operand(self, node, 0) == 0]);
    case IR_BLOCK:
        return run_region(self, &node->regions[0]);
    case IR_LOOP:
        return run_loop(self, node);
    case IR_JUMP:
        set_phis(self, node->target, node);
        return node->target;
    default:
        return stop(self, FAULT_UNKNOWN_OPERATION, node);
    }
}

static const ir_node *run_region(interpreter *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        if (self->tally) {
            self->tally->visits[node->id]++;
            self->tally->steps++;
        }
        if (ir_is_lanewise(node)) {
            int count = node->operand_count;
            self->values[node->id] = ir_evaluate(node, operand(self, node, 0), operand(self, node, count / 2),
                                                 operand(self, node, count - 1));
            continue;
        }
        const ir_node *target = run_node(self, node);
        if (target != node) {
            return target;
        }
    }
    return NULL;
}

static void set_leaves(interpreter *self) {
    const kernel_run *run = self->run;
    for (int id = 0; id < run->lowered->node_count; id++) {
        const ir_node *node = run->lowered->nodes[id];
        if (node->op == IR_CONSTANT) {
            self->values[id] = node->number;
        } else if (node->op == IR_NUMBER) {
            double number = run->numbers[node->index];
            self->values[id] = node->type == IR_F32 ? (float)number : number;
        } else if (node->op == IR_SEED) {
            self->values[id] = (int32_t)run->seed[node->index];
        } else if (node->op == IR_THREAD) {
            self->coordinates[node->axis] = id;
        }
    }
}

/* Returns false if the call has to end. */
static bool run_cell(interpreter *self) {
    for (int axis = 0; axis < 3; axis++) {
        self->values[self->coordinates[axis]] = self->cell[axis];
    }
    return run_region(self, &self->run->lowered->body) != &stopped;
}

static void run_cells(interpreter *self, const cell_box *box) {
    int32_t *cell = self->cell;
    for (cell[2] = box->start[2]; cell[2] < box->end[2]; cell[2]++) {
        for (cell[1] = box->start[1]; cell[1] < box->end[1]; cell[1]++) {
            for (cell[0] = box->start[0]; cell[0] < box->end[0]; cell[0]++) {
                if (!run_cell(self)) {
                    return;
                }
            }
        }
    }
}

static ridge_status run_box(const kernel_run *run, const cell_box *box, const atomic_bool *cancelled,
                            kernel_fault *fault, cell_tally *tally) {
    const ir_program *program = run->lowered;
    int local_starts[MAX_LOCAL_ELEMENTS / 32 + 1] = {0}; /* Shorter arrays are in variables. */
    for (int i = 0; i < program->local_count; i++) {
        local_starts[i + 1] = local_starts[i] + program->locals[i].length;
    }
    int spare = program->node_count;
    size_t count = (size_t)spare + 1;
    double *memory = calloc(2 * count + (size_t)local_starts[program->local_count], sizeof *memory);
    TRY(allocated(memory));
    interpreter self = {run,
                        cancelled,
                        fault,
                        .coordinates = {spare, spare, spare},
                        .values = memory,
                        .carried = memory + count,
                        .locals = memory + 2 * count,
                        .local_starts = local_starts,
                        .tally = tally};
    set_leaves(&self);
    run_cells(&self, box);
    free(memory);
    return RIDGE_OK;
}

static ridge_status interpret_box(const host_job *job, const cell_box *box, const atomic_bool *cancelled,
                                  kernel_fault *fault) {
    return run_box(job->run, box, cancelled, fault, NULL);
}

ridge_status interpret_and_tally(const kernel_run *run, const int32_t cell[3], cell_tally *tally) {
    const cell_box box = {{cell[0], cell[1], cell[2]}, {cell[0] + 1, cell[1] + 1, cell[2] + 1}};
    const atomic_bool never = false;
    kernel_fault fault = {FAULT_NONE};
    TRY(run_box(run, &box, &never, &fault, tally));
    return explain_fault(run, &fault);
}

ridge_status interpret(const void *code, ridge_context *context, const kernel_run *run) {
    const int64_t *size = run->lowered->signature->size;
    host_job job = {run, .grain = {1, 1, 1}};
    double cells = (double)(size[0] * size[1] * size[2]);
    split_job(&job, &context->pool, cells * ir_region_cost(&run->lowered->body) * SLOWDOWN, (int[]){2, 1, 0});
    return run_host_job(&job, &context->pool, interpret_box);
}
