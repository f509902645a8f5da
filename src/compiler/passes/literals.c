/* A long array literal is a local array, which each cell fills again. If nothing else is ever stored in it,
 * it can be one table that all cells read. Lowering sets every element of an array before it reads any, so
 * the order of the stores does not matter. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

typedef struct {
    double *values;
    const ir_node **sources; /* The constant stored in each element. */
    bool changes;
    int index; /* The number of its table; or, if the array changes, its new number among the local arrays. */
} literal;

typedef struct {
    ir_rewriter base;
    literal *literals; /* By local array. */
} sharer;

static void note_stores(const ir_program *program, const ir_region *region, literal *literals) {
    FOR_EACH_NODE(node, region) {
        note_stores(program, &node->regions[0], literals);
        note_stores(program, &node->regions[1], literals);
        if (node->op != IR_LOCAL_STORE) {
            continue;
        }
        literal *array = &literals[node->index];
        const ir_node *place = node->operands[1];
        const ir_node *value = node->operands[2];
        array->changes |= place->op != IR_CONSTANT || value->op != IR_CONSTANT || place->number < 0 ||
                          place->number >= program->locals[node->index].length;
        if (!array->changes) {
            const ir_node **source = &array->sources[(int)place->number];
            array->changes = *source && *source != value;
            array->values[(int)place->number] = value->number;
            *source = value;
        }
    }
}

static void add_tables(ir_rewriter *base) {
    ir_program *program = base->ir.program;
    ir_array *locals = NEW(base->ir.space, ir_array, program->local_count);
    int kept = 0;
    for (int i = 0; i < program->local_count; i++) {
        literal *array = &((sharer *)base)->literals[i];
        if (array->changes) {
            array->index = kept;
            locals[kept++] = program->locals[i];
        } else {
            array->index = program->table_count;
            APPEND(base->ir.space, program->tables, program->table_count,
                   ((ir_table){program->locals[i].length, array->values}));
        }
    }
    program->locals = locals;
    program->local_count = kept;
}

static ir_node *redirect(ir_rewriter *base, const ir_node *old) {
    ir_builder *ir = &base->ir;
    if (old->op != IR_LOCAL_LOAD && old->op != IR_LOCAL_STORE) {
        return ir_copy(base, old);
    }
    const literal *array = &((sharer *)base)->literals[old->index];
    ir_node renumbered = *old;
    renumbered.index = array->index;
    if (array->changes) {
        return ir_copy(base, &renumbered);
    }
    if (old->op == IR_LOCAL_STORE) {
        return NULL;
    }
    renumbered.op = IR_LOOK_UP;
    ir_node *element = ir_add(ir, &renumbered, (ir_node *[]){ir_mapped(base, old->operands[1])}, 1);
    return ir_select(ir, ir_mapped(base, old->operands[0]), element, ir_constant(ir, old->type, 1, 0));
}

const ir_program *share_literals(workspace *space, const ir_program *program) {
    sharer self = {{redirect, .start = add_tables}, NEW(space, literal, program->local_count)};
    for (int i = 0; i < program->local_count; i++) {
        int length = program->locals[i].length;
        self.literals[i] = (literal){NEW(space, double, length), NEW(space, const ir_node *, length)};
    }
    note_stores(program, &program->body, self.literals);
    return program->local_count > 0 ? ir_rewrite(space, program, &self.base) : program;
}
