/* Writing past the end of an array. JavaScript grows the array; here its room is fixed, so the walk is
 * repeated with as much room as ranges prove enough. Any other such write ends the call, rather than be lost.
 *
 * Ranges may overestimate, and more room changes the shape of a result. So an array that does not start empty
 * grows only for a write that is sure to be past its first length. */
#include "compiler/lower/lowering.h"

#include "compiler/passes/ranges.h"

typedef struct risky_write {
    const storage *array;
    const ir_node *index, *is_inside, *check;
    const syntax *where;
    struct risky_write *next;
} risky_write;

array_shape grown_shape(const fact *about, array_shape first) {
    const array_shape *row = &about->grown_row;
    array_shape shape =
        row->rank > 0 ? (array_shape){row->rank + 1, {0, row->extents[0], row->extents[1], row->extents[2]}}
                      : first;
    shape.extents[0] = max_i64(first.extents[0], about->grown_length);
    return shape;
}

/* Until the next walk, whatever was learnt from the array's shape is wrong, and so may errors be. */
static void note_growth(lowering *self) {
    self->known->has_grown = self->known->has_changed = self->known->has_stand_ins = true;
}

static void grow(lowering *self, const storage *array, double last_index) {
    if (last_index >= (double)max_i64(array->fact->grown_length, array->first_length)) {
        array->fact->grown_length = (int64_t)last_index + 1;
        note_growth(self);
    }
}

static void learn_rows(lowering *self, const storage *array, value element, const syntax *where) {
    if (element.kind == VALUE_ARRAY && array->fact->shape.rank == 1) {
        array->fact->grown_row = fixed_shape(self, element, where);
        if (array->fact->grown_row.rank == MAX_ARRAY_RANK) {
            refuse(self->space, where->position, "an array can have at most %d dimensions", MAX_ARRAY_RANK);
        }
        note_growth(self);
        start_again(self);
    }
}

/* Appending is written as a sum, from which ranges can bound a loop's total. */
static void lengthen(ir_builder *ir, const storage *array, ir_node *index) {
    ir_node *length = ir_get(ir, array->current_length);
    bool appends = index->op == IR_TO_INDEX && index->operands[0]->op == IR_CONVERT &&
                   index->operands[0]->operands[0] == length;
    ir_set(ir, array->current_length,
           appends ? ir_binary(ir, IR_ADD, length, ir_integer(ir, 1))
                   : ir_binary(ir, IR_MAX, length, ir_wrapping(ir, IR_ADD, index, ir_integer(ir, 1))));
}

void prepare_write(lowering *self, const array_view *view, ir_node *index, int64_t extent, value element,
                   const syntax *where) {
    ir_builder *ir = self->ir;
    const storage *array = view->storage;
    bool can_grow = array->can_grow && view->depth == 0;
    if (array->cut_to) { /* JavaScript drops a write outside a typed array too. */
        return;
    }
    if (extent == 0 && !can_grow && !self->known->has_stand_ins) {
        refuse(self->space, where->position,
               "this empty array cannot grow, since it is a row or is reassigned: use new Array(N)");
    }
    if (can_grow && array->first_length == 0) {
        learn_rows(self, array, element, where);
        grow(self, array, index->op == IR_CONSTANT ? index->number : 0);
    }
    ir_node *is_inside = ir_binary(ir, IR_BELOW, index, ir_integer(ir, extent));
    ir_node *check = check_inside(self, ir_binary(ir, IR_AND, view->inside, is_inside), where);
    if (can_grow && !ir_is_constant(is_inside, 1)) {
        risky_write *added = NEW(self->space, risky_write, 1);
        *added = (risky_write){array, index, is_inside, check, where, self->risky_writes};
        self->risky_writes = added;
    }
    if (can_grow && array->is_grown) {
        lengthen(ir, array, index);
    }
}

void grow_by_ranges(lowering *self, const ir_program *program) {
    const node_ranges *ranges =
        self->risky_writes ? find_ranges(self->space, program, &(assumptions){.distrusts_data = true}) : NULL;
    for (const risky_write *write = self->risky_writes; write; write = write->next) {
        range index = write->index->op == IR_CONSTANT ? range_of_number(write->index->number)
                                                      : ranges[write->is_inside->id].operands[0];
        bool starts_empty = write->array->first_length == 0;
        if (!ranges[write->check->id].is_reached ||
            (!starts_empty && index.low < write->array->first_length)) {
            continue;
        }
        if (index.high < MAX_LOCAL_ELEMENTS) {
            grow(self, write->array, index.high);
        } else if (starts_empty) {
            refuse(self->space, write->where->position,
                   "this array starts empty, and how long it gets cannot be proved: use new Array(N)");
        }
    }
}
