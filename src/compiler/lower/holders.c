/* Places where values meet: variables, and the results of helpers and conditionals. */
#include "compiler/lower/lowering.h"

#include <math.h>

/* What is read from a place takes any wider type that this walk has found for it. So a chain of places, each
 * given its value from the one before, is typed in one walk instead of one walk a link. */
value read_as_known(lowering *self, const fact *spot, ir_node *number) {
    number = ir_convert(self->ir, number, wider_type(spot->type, number->type));
    return (value){VALUE_NUMBER, .number = number, .may_be_boolean = spot->has_boolean};
}

ir_node *admit(lowering *self, fact *spot, ir_type type, value number) {
    ir_type needed = wider_type(spot->type, number.number->type);
    self->known->has_changed |= needed != spot->type || (number.may_be_boolean && !spot->has_boolean);
    spot->type = needed;
    spot->has_boolean |= number.may_be_boolean;
    return wider_type(type, number.number->type) == type ? ir_convert(self->ir, number.number, type)
                                                         : ir_constant(self->ir, type, 1, 0);
}

holder new_holder(lowering *self) {
    holder spot = {next_fact(self), .created_at = self->steps};
    if (self->tree->asks_for_undefined) {
        spot.defined = ir_new_variable(self->ir, ir_boolean(self->ir, false));
    }
    if (spot.fact->shape.rank == 0) {
        ir_type type = spot.fact->type;
        spot.variable = ir_new_variable(self->ir, ir_constant(self->ir, type, 1, type == IR_BOOL ? 0 : NAN));
        return spot;
    }
    spot.storage = new_storage(self, spot.fact, NO_POSITION);
    spot.storage->is_holder = true;
    if (spot.storage->local >= 0) {
        copy_elements(self, whole_array(self, spot.storage, true).view, whole_value(self, 0),
                      &spot.fact->shape, &(syntax){.position = NO_POSITION});
    }
    return spot;
}

/* It is too late to give the holder its variables. Storage that is never run stands in for them, so that this
 * walk can go on to learn the other shapes. */
static void learn_shape(lowering *self, holder *spot, const array_shape *shape) {
    spot->fact->shape = *shape;
    spot->storage = NEW(self->space, storage, 1);
    *spot->storage = (storage){spot->fact, spot->fact->type,  (int)shape_elements(shape),
                               .local = 0, .is_holder = true, .created_at = spot->created_at};
    self->known->has_changed = self->known->has_stand_ins = true;
}

void store_holder(lowering *self, holder *spot, value any, const syntax *where) {
    if (self->tree->asks_for_undefined) {
        bool is_known = any.defined && any.defined->op != IR_UNDEFINED;
        ir_set(self->ir, spot->defined,
               is_known ? any.defined : ir_boolean(self->ir, any.kind != VALUE_UNDEFINED));
    }
    if (any.kind == VALUE_UNDEFINED) {
        if (!spot->storage) {
            ir_type type = ir_get(self->ir, spot->variable)->type;
            ir_set(self->ir, spot->variable, ir_constant(self->ir, type, 1, type == IR_BOOL ? 0 : NAN));
        }
        return;
    }
    if (any.kind != VALUE_NUMBER && any.kind != VALUE_ARRAY) {
        refuse(self->space, where->position,
               "choosing %s at run time is not supported in kernels: use a const", describe_value(any));
    }
    array_shape shape = fixed_shape(self, any, where);
    if (shape.rank > 0 && !spot->storage) {
        if (shape_elements(&shape) > MAX_LOCAL_ELEMENTS) {
            refuse(
                self->space, where->position,
                "this array would be copied, and a cell's local arrays can have at most %d elements in all",
                MAX_LOCAL_ELEMENTS);
        }
        learn_shape(self, spot, &shape);
    }
    if (!same_shape(&shape, &spot->fact->shape)) {
        refuse(self->space, where->position, "this is %s, where another path has an array of %" PRId64,
               shape.rank ? "an array of a different shape" : "a number", spot->fact->shape.extents[0]);
    }
    if (spot->storage) {
        copy_elements(self, whole_array(self, spot->storage, false).view, any, &shape, where);
    } else {
        ir_set(self->ir, spot->variable,
               admit(self, spot->fact, ir_get(self->ir, spot->variable)->type, any));
    }
}

value load_holder(lowering *self, const holder *spot) {
    value loaded = spot->storage ? whole_array(self, spot->storage, false)
                                 : read_as_known(self, spot->fact, ir_get(self->ir, spot->variable));
    loaded.defined = self->tree->asks_for_undefined ? ir_get(self->ir, spot->defined) : NULL;
    return loaded;
}
