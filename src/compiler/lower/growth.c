/* Writing past the end of an array. JavaScript grows the array; here its room is fixed, so the walk is
 * repeated with as much room as ranges prove enough. Any other such write ends the call, rather than be lost.
 *
 * Ranges may overestimate. So an array that does not start empty grows only for a write that is sure to be
 * past its first length; and a copy has the array's greatest length at that point, rather than all of its
 * room. */
#include "compiler/lower/lowering.h"

#include "compiler/passes/ranges.h"

#include <math.h>

typedef struct risky_write {
    const storage *array;
    const ir_node *index, *is_inside, *check;
    const syntax *where;
    struct risky_write *next;
} risky_write;

typedef struct whole_use {
    const storage *array;
    const ir_node *differs, *check;
    struct whole_use *next;
} whole_use;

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

/* A row may itself be growing. */
static void learn_rows(lowering *self, const storage *array, value element, const syntax *where) {
    array_shape row = fixed_shape(self, element, where);
    const array_shape *known = &array->fact->grown_row;
    bool is_longer = row.rank == known->rank && row.extents[0] > known->extents[0] && element.view->storage &&
                     element.view->storage->is_grown;
    if (row.rank > 0 && (known->rank == 0 || is_longer)) {
        array->fact->grown_row = row;
        if (array->fact->grown_row.rank == MAX_ARRAY_RANK) {
            refuse(self->space, where->position, "an array can have at most %d dimensions", MAX_ARRAY_RANK);
        }
        note_growth(self);
        start_again(self);
    }
}

static bool appends(ir_builder *ir, const storage *array, const ir_node *index) {
    return index->op == IR_TO_INDEX && index->operands[0]->op == IR_CONVERT &&
           index->operands[0]->operands[0] == ir_get(ir, array->current_length);
}

/* Appending is written as a sum, from which ranges can bound a loop's total. */
static void lengthen(ir_builder *ir, storage *array, ir_node *index, int64_t room) {
    ir_node *length = ir_get(ir, array->current_length);
    if (appends(ir, array, index)) {
        array->has_been_appended_to = true;
        ir_set(ir, array->current_length, ir_binary(ir, IR_ADD, length, ir_integer(ir, 1)));
    } else {
        ir_node *reached = ir_binary(ir, IR_MAX, length, ir_wrapping(ir, IR_ADD, index, ir_integer(ir, 1)));
        ir_set(ir, array->current_length, ir_binary(ir, IR_MIN, reached, ir_integer(ir, room)));
    }
}

void prepare_write(lowering *self, const array_view *view, ir_node *index, int64_t extent, value element,
                   const syntax *where) {
    ir_builder *ir = self->ir;
    storage *array = view->storage;
    bool can_grow = array->can_grow && view->depth == 0;
    if (array->cut_to) { /* JavaScript drops a write outside a typed array too. */
        return;
    }
    if (extent == 0 && !can_grow && !self->known->has_stand_ins) {
        refuse(self->space, where->position,
               "this empty array cannot grow, since it is a row or is reassigned: use new Array(N)");
    }
    /* Ranges cannot tell that `i < t.length` stays inside, so an array that is appended to grows only at its
     * end. */
    if (can_grow && array->has_been_appended_to && index->op != IR_CONSTANT && !appends(ir, array, index)) {
        check_inside(self, ir_binary(ir, IR_BELOW, index, ir_get(ir, array->current_length)), where);
        return;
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
        lengthen(ir, array, index, extent);
    }
}

/* Unless `is_whole`, the program has been cut short, so that its loops may seem endless. */
static void learn_lengths(lowering *self, const ir_program *program, bool is_whole) {
    const node_ranges *ranges = find_ranges(self->space, program, &(assumptions){.distrusts_data = true});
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
        } else if (starts_empty && is_whole) {
            refuse(self->space, write->where->position,
                   "this array starts empty, and how long it gets cannot be proved: use new Array(N)");
        }
    }
    /* Lengths are cut to the room, so they mean something only once that is settled. */
    bool is_settled = !self->known->has_grown;
    for (const whole_use *use = self->whole_uses; use && is_settled; use = use->next) {
        fact *about = use->array->fact;
        double longest = fmin(ranges[use->differs->id].operands[0].high, (double)about->grown_length);
        about->is_measured = true;
        if (ranges[use->check->id].is_reached && longest > (double)about->whole_length) {
            about->whole_length = (int64_t)longest;
            note_growth(self);
        }
    }
}

void grow_by_ranges(lowering *self, const ir_program *program) {
    if (self->risky_writes || self->whole_uses) {
        learn_lengths(self, program, true);
    }
}

int64_t length_as_a_whole(lowering *self, const storage *array, const syntax *where) {
    ir_builder *ir = self->ir;
    ir_node *length = ir_get(ir, array->current_length);
    if (length->op == IR_CONSTANT && length->number <= (double)array->fact->grown_length) {
        return (int64_t)length->number;
    }
    ir_node *differs = ir_binary(ir, IR_NOT_EQUAL, length, ir_integer(ir, array->fact->whole_length));
    whole_use *use = NEW(self->space, whole_use, 1);
    *use = (whole_use){array, differs, fault_if(self, differs, FAULT_RAGGED, where), self->whole_uses};
    self->whole_uses = use;
    /* With a wrong shape the walk might not get to its end, so what there is so far is measured. */
    if (!array->fact->is_measured && !self->known->has_changed) {
        while (ir_is_in_construct(ir)) {
            ir_end(ir);
        }
        learn_lengths(self, ir_finish(ir), false);
        note_growth(self);
        start_again(self);
    }
    self->known->has_stand_ins |= !array->fact->is_measured;
    return array->fact->whole_length;
}
