/* The repeated walk, and the kernel's own arguments and results. */
#include "compiler/lower/lower.h"

#include "compiler/lower/lowering.h"
#include "compiler/passes/passes.h"

#include <string.h>

enum {
    MAX_STEPS = 5 * MAX_OPERATIONS,
    MAX_TOTAL_STEPS = 10 * MAX_STEPS,
    MAX_DEPTH = 2 * MAX_NESTING,
    MAX_COMPONENTS = 1024
};

/* The status with which a walk is given up. Lowering reads no file, so it can mean nothing else. */
#define WALK_ABANDONED RIDGE_IO_ERROR

fact *next_fact(lowering *self) {
    if (self->fact_count++ == MAX_OPERATIONS) {
        refuse(self->space, NO_POSITION, "the kernel is too large: the limit is %d variables",
               MAX_OPERATIONS);
    }
    if (!*self->coming_fact) {
        *self->coming_fact = NEW(self->known->space, fact, 1);
        (*self->coming_fact)->type = IR_BOOL;
    }
    fact *next = *self->coming_fact;
    self->coming_fact = &next->next;
    return next;
}

void start_again(lowering *self) {
    workspace_require(self->space, WALK_ABANDONED);
    __builtin_unreachable();
}

void enter_node(lowering *self, const syntax *node) {
    workspace_poll(self->space);
    if (++self->depth > MAX_DEPTH) {
        refuse(self->space, node->position, "with its helpers written out, this is nested more than %d deep",
               MAX_DEPTH);
    }
    if (++self->steps > MAX_STEPS || ++self->known->total_steps > MAX_TOTAL_STEPS) {
        refuse(self->space, NO_POSITION,
               "the kernel is too large: with its helpers written out, the limit is %d operations",
               MAX_OPERATIONS);
    }
}

void leave_node(lowering *self) {
    self->depth--;
}

static ir_type stored_type(const lowering *self) {
    ridge_dtype dtype = self->signature->dtype;
    return dtype == RIDGE_FLOAT32 ? IR_F32 : dtype == RIDGE_FLOAT64 ? IR_F64 : IR_I32;
}

static void set_component(lowering *self, int component, value number, const syntax *where) {
    ir_type type = stored_type(self);
    ir_set(self->ir, self->first_result + component,
           type == IR_I32 ? as_int32(self, number, where)
                          : ir_convert(self->ir, as_number(self, number, where), type));
}

static _Noreturn void learn_results(lowering *self, const field *fields, int count, const syntax *where) {
    if (count < 1 || count > RIDGE_KERNEL_MAX_RESULTS) {
        refuse(self->space, where->position, "a kernel returns from 1 to %d named results, not %d",
               RIDGE_KERNEL_MAX_RESULTS, count);
    }
    for (int i = 0; i < count; i++) {
        array_shape shape = fixed_shape(self, fields[i].value, where);
        if (shape_elements(&shape) > MAX_COMPONENTS) {
            refuse(self->space, where->position, "a cell's result can have at most %d elements",
                   MAX_COMPONENTS);
        }
        ir_result *result = &self->known->results[i];
        *result = (ir_result){fields[i].name, shape.rank, .components = (int)shape_elements(&shape)};
        memcpy(result->shape, shape.extents, sizeof result->shape);
    }
    self->known->result_count = count;
    start_again(self);
}

static const field *field_for(const ir_result *result, const field *fields, int count) {
    for (int i = 0; i < count; i++) {
        if (result->name == fields[i].name) {
            return &fields[i];
        }
    }
    return NULL;
}

void return_from_kernel(lowering *self, value result, const syntax *where) {
    const knowledge *known = self->known;
    if (result.kind == VALUE_UNDEFINED || known->is_image) {
        return;
    }
    const field unnamed = {NULL, result};
    const field *fields = result.kind == VALUE_OBJECT ? result.fields : &unnamed;
    int count = result.kind == VALUE_OBJECT ? result.index : 1;
    if (known->result_count == 0) {
        learn_results(self, fields, count, where);
    }
    int component = 0;
    for (const ir_result *each = known->results; each < known->results + known->result_count; each++) {
        const field *given = field_for(each, fields, count);
        array_shape shape = given ? fixed_shape(self, given->value, where) : (array_shape){0};
        if (!given || count != known->result_count || shape.rank != each->rank ||
            memcmp(shape.extents, each->shape, sizeof each->shape) != 0) {
            refuse(self->space, where->position,
                   "every return of a kernel must have the same form, and this differs from the first");
        }
        for (int i = 0; i < each->components; i++) {
            set_component(self, component++,
                          flat_element(self, given->value, &shape, ir_integer(self->ir, i)), where);
        }
    }
}

void set_color(lowering *self, const value *arguments, int count, const syntax *where) {
    if (!self->known->is_image) {
        self->known->is_image = true;
        self->known->results[0] = (ir_result){NULL, 1, {4}, 4};
        self->known->result_count = 1;
        start_again(self);
    }
    if (count != 3 && count != 4) {
        refuse(self->space, where->position, "this.color takes red, green, blue and perhaps alpha");
    }
    for (int i = 0; i < 4; i++) {
        set_component(self, i, i < count ? arguments[i] : whole_value(self, 1), where);
    }
}

static void start_results(lowering *self) {
    ir_program *program = self->ir->program;
    program->result_count = (int)max_i64(self->known->result_count, 1);
    program->results = NEW(self->space, ir_result, program->result_count);
    self->first_result = self->ir->variable_count;
    for (int i = 0; i < program->result_count; i++) {
        program->results[i] =
            self->known->result_count ? self->known->results[i] : (ir_result){.components = 1};
        for (int component = 0; component < program->results[i].components; component++) {
            ir_new_variable(self->ir, ir_constant(self->ir, stored_type(self), 1, 0));
        }
    }
}

static void store_results(lowering *self) {
    const ir_program *program = self->ir->program;
    ir_variable next = self->first_result;
    for (int i = 0; i < program->result_count; i++) {
        int count = 2 + program->results[i].components;
        ir_node **operands = NEW(self->space, ir_node *, count);
        for (int k = 0; k < count; k++) {
            operands[k] = k < 2 ? ir_leaf(self->ir, IR_THREAD, IR_I32, 0, k) : ir_get(self->ir, next++);
        }
        ir_add(self->ir, &(ir_node){IR_STORE, IR_VOID, 1, .index = i}, operands, count);
    }
}

static void call_kernel(lowering *self, const syntax *kernel) {
    int count = self->signature->argument_count;
    int required = kernel->item_count;
    while (required > 0 && kernel->items[required - 1]->kind == SYNTAX_ASSIGN) {
        required--;
    }
    if (count < required || count > kernel->item_count) {
        refuse(self->space, kernel->position, "the kernel takes %d argument%s, and was given %d",
               kernel->item_count, kernel->item_count == 1 ? "" : "s", count);
    }
    value *arguments = NEW(self->space, value, count);
    for (int i = 0; i < count; i++) {
        arguments[i] = input_value(self, i);
    }
    frame call = {kernel, ir_begin_block(self->ir)};
    self->frames = &call;
    lower_body(self, kernel, arguments, count, kernel->first->item_count);
    self->frames = NULL;
    ir_end(self->ir);
}

static void call_function(lowering *self, const ir_function *function) {
    const symbol *name = self->tree->file->scope;
    while (strcmp(name->name->text, function->name) != 0) {
        name = name->next_in_scope;
    }
    const syntax *definition = self->bindings[name->id].value.function;
    value arguments[MAX_PARAMETERS];
    for (int i = 0; i < function->parameter_count; i++) {
        ir_node *given = ir_leaf(self->ir, IR_PARAMETER, function->parameters[i], i, 0);
        ir_type type = given->type == IR_I32   ? IR_WHOLE
                       : given->type == IR_F32 ? ir_real_type(self->signature)
                                               : IR_F64;
        arguments[i] = number_value(ir_convert(self->ir, given, type));
    }
    value result = call_helper(self, definition, arguments, function->parameter_count, definition);
    ir_node *returned = function->result == IR_I32 ? as_int32(self, result, definition)
                                                   : ir_convert(self->ir, result.number, function->result);
    ir_add(self->ir, &(ir_node){IR_RETURN, IR_VOID, 1}, &returned, 1);
}

typedef struct {
    const syntax_tree *tree;
    const ir_signature *signature;
    const ir_function *function;
    knowledge known;
    ir_program *program;
} lowering_job;

static void walk(workspace *space, void *argument) {
    lowering_job *job = argument;
    ir_builder ir;
    ir_start(&ir, space, &(ir_program){job->signature, job->function, .lanes = 1, .vectors = 1, .rows = 1},
             false);
    ir.node_limit = MAX_OPERATIONS;
    lowering self = {space,
                     job->signature,
                     job->tree,
                     job->function != NULL,
                     &job->known,
                     &ir,
                     NEW(space, binding, job->tree->symbol_count),
                     .coming_fact = &job->known.facts};
    const syntax *file = job->tree->file;
    if (!job->function) {
        start_results(&self);
        start_random(&self);
    }
    enter_scope(&self, file);
    for (int i = 0; i < file->item_count; i++) {
        lower_statement(&self, file->items[i]);
    }
    if (job->function) {
        call_function(&self, job->function);
    } else {
        call_kernel(&self, job->tree->kernel);
        store_results(&self);
    }
    job->known.total_steps += ir.program->node_count;
    if (!job->known.has_changed) {
        job->program = ir_finish(&ir);
        grow_by_ranges(&self, job->program);
    }
}

static void release_attempt(void *attempt) {
    workspace_release(attempt);
}

static void forget_shapes(knowledge *known) {
    for (fact *each = known->facts; each; each = each->next) {
        each->shape = (array_shape){0};
    }
    known->result_count = known->is_image;
}

static ir_program *walk_until_settled(workspace *space, lowering_job *job) {
    knowledge *known = &job->known;
    workspace *attempt = NEW(space, workspace, 1);
    *attempt = (workspace){space->source, space->cancelled};
    workspace_require(space, arena_defer(&space->blocks, release_attempt, attempt));
    ridge_status status = RIDGE_OK;
    do {
        workspace_release(attempt);
        if (known->has_grown) {
            forget_shapes(known);
        }
        known->has_changed = known->has_stand_ins = known->has_grown = false;
        status = workspace_try(attempt, walk, job);
    } while (status == WALK_ABANDONED || (status == RIDGE_OK && known->has_changed) ||
             (status == RIDGE_INVALID_ARGUMENT && known->has_stand_ins));
    workspace_require(space, status);
    return job->program;
}

ir_program *lower_kernel(workspace *space, const syntax_tree *tree, const ir_signature *signature) {
    ir_program *program = walk_until_settled(space, &(lowering_job){tree, signature, .known = {space}});
    program = signature->precision == PRECISION_MIXED ? relax_precision(space, program) : program;
    set_loop_limits(space, program);
    return program;
}

ir_program *lower_function(workspace *space, const syntax_tree *tree, const ir_signature *signature,
                           const ir_function *function) {
    return walk_until_settled(space, &(lowering_job){tree, signature, function, {space}});
}
