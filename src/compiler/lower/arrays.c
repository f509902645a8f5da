/* Inputs and local arrays. Indexing only narrows a view, until the last axis reads an element. */
#include "compiler/lower/lowering.h"

#include "core/tensor.h"

#include <math.h>
#include <string.h>

/* Up to this length, choosing an element with a chain of selects is no slower than a gather from memory. */
enum { SMALL_ARRAY = 32 };

static value view_value(lowering *self, array_view view) {
    array_view *kept = NEW(self->space, array_view, 1);
    *kept = view;
    return (value){VALUE_ARRAY, .view = kept};
}

value whole_array(lowering *self, storage *array, bool is_temporary) {
    return view_value(
        self, (array_view){array, .inside = ir_boolean(self->ir, true), .is_temporary = is_temporary});
}

value with_temporary(lowering *self, value array, bool is_temporary) {
    array_view view = *array.view;
    view.is_temporary = is_temporary;
    view.elements = is_temporary ? view.elements : NULL;
    array.view = view_value(self, view).view;
    return array;
}

value input_value(lowering *self, int input) {
    const ir_input *given = &self->signature->inputs[input];
    if (given->rank > 0) {
        return view_value(self, (array_view){.input = input, .inside = ir_boolean(self->ir, true)});
    }
    if (given->constant_name) {
        return given->dtype == RIDGE_BOOL ? number_value(ir_boolean(self->ir, given->number != 0))
                                          : literal_value(self, given->number);
    }
    ir_type type = given->dtype == RIDGE_BOOL ? IR_BOOL : IR_WHOLE;
    type = dtype_is_float(given->dtype) ? ir_real_type(self->signature) : type;
    return number_value(ir_leaf(self->ir, IR_NUMBER, type, input, 0));
}

static ir_indexing indexing_of(const lowering *self, const array_view *view) {
    return view->storage ? INDEXED_BY_AXIS : self->signature->inputs[view->input].indexing;
}

static int rank_of(const lowering *self, const array_view *view) {
    return view->storage ? view->storage->fact->shape.rank : self->signature->inputs[view->input].rank;
}

static int64_t extent_of(const lowering *self, const array_view *view, int axis) {
    return view->storage ? view->storage->fact->shape.extents[axis]
                         : self->signature->inputs[view->input].shape[axis];
}

static ir_node *extent_node(lowering *self, const array_view *view, int axis) {
    int64_t extent = extent_of(self, view, axis);
    return extent == SYMBOLIC ? ir_leaf(self->ir, IR_EXTENT, IR_I32, view->input, axis)
                              : ir_integer(self->ir, extent);
}

static bool is_grown(const array_view *view) {
    return view->storage && view->storage->is_grown && view->depth == 0;
}

value array_length(lowering *self, const array_view *view) {
    return integer_value(self, is_grown(view) ? ir_get(self->ir, view->storage->current_length)
                                              : extent_node(self, view, view->depth));
}

int64_t shape_elements(const array_shape *shape) {
    int64_t elements = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        elements = min_i64(elements * shape->extents[axis], INT32_MAX);
    }
    return elements;
}

array_shape fixed_shape(lowering *self, value any, const syntax *where) {
    array_shape shape = {0};
    if (any.kind != VALUE_ARRAY) {
        as_number(self, any, where);
        return shape;
    }
    for (int axis = any.view->depth; axis < rank_of(self, any.view); axis++) {
        shape.extents[shape.rank] = extent_of(self, any.view, axis);
        if (shape.extents[shape.rank++] == SYMBOLIC) {
            refuse(self->space, where->position, "this array would be copied, so its length must be fixed");
        }
    }
    shape.extents[0] =
        is_grown(any.view) ? length_as_a_whole(self, any.view->storage, where) : shape.extents[0];
    return shape;
}

bool same_shape(const array_shape *a, const array_shape *b) {
    return a->rank == b->rank && memcmp(a->extents, b->extents, sizeof a->extents) == 0;
}

/* ---- Elements ---- */

static value read_input(lowering *self, const array_view *view) {
    ir_builder *ir = self->ir;
    ridge_dtype dtype = self->signature->inputs[view->input].dtype;
    ir_node model = {IR_LOAD, IR_I32, 1, .index = view->input};
    model.type = dtype == RIDGE_INT64 || dtype == RIDGE_UINT64 ? IR_WHOLE : model.type;
    model.type = dtype == RIDGE_FLOAT32 ? IR_F32 : dtype == RIDGE_FLOAT64 ? IR_F64 : model.type;
    ir_node *operands[1 + MAX_ARRAY_RANK] = {view->inside};
    memcpy((void *)(operands + 1), (const void *)view->indices, sizeof view->indices);
    ir_node *element = ir_add(ir, &model, operands, 1 + view->depth);
    if (dtype == RIDGE_BOOL) {
        return number_value(ir_binary(ir, IR_NOT_EQUAL, element, ir_integer(ir, 0)));
    }
    element = dtype == RIDGE_UINT32 ? ir_unary(ir, IR_UNSIGNED, element) : element;
    return number_value(
        ir_convert(ir, element, dtype_is_float(dtype) ? ir_real_type(self->signature) : IR_WHOLE));
}

/* Where the view starts in its storage. */
static ir_node *flat_offset(lowering *self, const array_view *view) {
    ir_builder *ir = self->ir;
    ir_node *offset = ir_integer(ir, 0);
    for (int axis = 0; axis < rank_of(self, view); axis++) {
        offset = ir_wrapping(ir, IR_MULTIPLY, offset, ir_integer(ir, extent_of(self, view, axis)));
        offset = axis < view->depth ? ir_wrapping(ir, IR_ADD, offset, view->indices[axis]) : offset;
    }
    return offset;
}

static ir_node *is_chosen(ir_builder *ir, ir_node *inside, ir_node *offset, int element) {
    return ir_binary(ir, IR_AND, inside, ir_binary(ir, IR_EQUAL, offset, ir_integer(ir, element)));
}

static bool is_fixed_element(const ir_node *inside, const ir_node *offset) {
    return ir_is_constant(inside, 1) && offset->op == IR_CONSTANT;
}

static value read_storage(lowering *self, const storage *array, ir_node *inside, ir_node *offset) {
    ir_builder *ir = self->ir;
    ir_node *element = ir_constant(ir, array->type, 1, 0);
    if (array->local >= 0) {
        ir_node model = {IR_LOCAL_LOAD, array->type, 1, .index = array->local};
        element = ir_add(ir, &model, (ir_node *[]){inside, offset}, 2);
    } else if (is_fixed_element(inside, offset)) {
        element = ir_get(ir, array->first_variable + (int)offset->number);
    } else {
        for (int i = 0; i < array->length; i++) {
            element = ir_select(ir, is_chosen(ir, inside, offset, i), ir_get(ir, array->first_variable + i),
                                element);
        }
    }
    return read_as_known(self, array->fact, element);
}

static void write_storage(lowering *self, const storage *array, ir_node *inside, ir_node *offset,
                          value number, const syntax *where) {
    ir_builder *ir = self->ir;
    ir_node *element = as_number(self, number, where);
    if (array->cut_to == RIDGE_INT32) {
        number = integer_value(self, as_int32(self, number, where));
    } else if (array->cut_to == RIDGE_FLOAT32) {
        number = number_value(ir_convert(ir, ir_convert(ir, element, IR_F32), ir_real_type(self->signature)));
    }
    element = admit(self, array->fact, array->type, number);
    if (array->local >= 0) {
        ir_node model = {IR_LOCAL_STORE, IR_VOID, 1, .index = array->local};
        ir_add(ir, &model, (ir_node *[]){inside, offset, element}, 3);
    } else if (is_fixed_element(inside, offset)) {
        ir_set(ir, array->first_variable + (int)offset->number, element);
    } else {
        for (int i = 0; i < array->length; i++) {
            ir_variable variable = array->first_variable + i;
            ir_set(ir, variable,
                   ir_select(ir, is_chosen(ir, inside, offset, i), element, ir_get(ir, variable)));
        }
    }
}

ir_node *fault_if(lowering *self, ir_node *fails, fault_kind kind, const syntax *where) {
    ir_builder *ir = self->ir;
    ir_node *operands[] = {fails, ir_leaf(ir, IR_THREAD, IR_I32, 0, 0), ir_leaf(ir, IR_THREAD, IR_I32, 0, 1)};
    return ir_add(ir, &(ir_node){IR_CHECK, IR_VOID, 1, .index = kind, .position = where->position}, operands,
                  3);
}

ir_node *check_inside(lowering *self, ir_node *holds, const syntax *where) {
    return fault_if(self, ir_unary(self->ir, IR_NOT, holds), FAULT_OUTSIDE, where);
}

/* `where` is NULL for an index that is known to be inside. */
static array_view narrow_view(lowering *self, const array_view *view, ir_node *index, const syntax *where) {
    ir_builder *ir = self->ir;
    array_view part = *view;
    part.indices[part.depth++] = index;
    if (!where || indexing_of(self, view) != INDEXED_BY_AXIS) {
        return part;
    }
    ir_node *is_inside = ir_binary(ir, IR_BELOW, index, extent_node(self, view, view->depth));
    part.inside = ir_binary(ir, IR_AND, view->inside, is_inside);
    if (self->signature->checked) {
        check_inside(self, is_inside, where);
    }
    return part;
}

/* The test is written so that where ranges put the later indices inside their axes, what remains is an
 * ordinary read, which the passes know how to make fast. */
static value read_flat(lowering *self, const array_view *view, const syntax *where) {
    ir_builder *ir = self->ir;
    array_view element = {.input = view->input, .depth = rank_of(self, view)};
    int missing = element.depth - view->depth;
    value offset = whole_value(self, 0);
    value length = whole_value(self, 1);
    ir_node *is_ordinary = ir_boolean(ir, true);
    for (int axis = 0; axis < element.depth; axis++) {
        ir_node *index = axis < missing ? ir_integer(ir, 0) : view->indices[axis - missing];
        ir_node *extent = extent_node(self, view, axis);
        element.indices[axis] = index;
        length = apply_binary(self, OPERATOR_MULTIPLY, length, integer_value(self, extent), where);
        offset = apply_binary(self, OPERATOR_MULTIPLY, offset, integer_value(self, extent), where);
        offset = apply_binary(self, OPERATOR_ADD, offset, integer_value(self, index), where);
        if (axis > 0) {
            is_ordinary = ir_binary(ir, IR_AND, is_ordinary, ir_binary(ir, IR_BELOW, index, extent));
        }
    }
    ir_node *first_fits = ir_binary(ir, IR_BELOW, element.indices[0], extent_node(self, view, 0));
    ir_node *offset_fits =
        ir_binary(ir, IR_BELOW, as_index(self, offset, where), as_index(self, length, where));
    element.inside = ir_binary(ir, IR_OR, ir_binary(ir, IR_AND, is_ordinary, first_fits),
                               ir_binary(ir, IR_AND, ir_unary(ir, IR_NOT, is_ordinary), offset_fits));
    if (self->signature->checked && where) {
        check_inside(self, element.inside, where);
    }
    value number = read_input(self, &element);
    number.defined = element.inside;
    return number;
}

value finish_indexing(lowering *self, value any, const syntax *where) {
    bool is_element = any.kind == VALUE_ARRAY && indexing_of(self, any.view) == INDEXED_FLAT_WITHOUT_ROWS;
    return is_element ? read_flat(self, any.view, where) : any;
}

value sole_element(lowering *self, value any) {
    if (any.kind != VALUE_ARRAY || is_grown(any.view)) {
        return any;
    }
    for (int axis = any.view->depth; axis < rank_of(self, any.view); axis++) {
        if (extent_of(self, any.view, axis) != 1) {
            return any;
        }
    }
    while (any.kind == VALUE_ARRAY) {
        any = array_element(self, any.view, ir_integer(self->ir, 0), NULL);
    }
    return any;
}

value array_element(lowering *self, const array_view *view, ir_node *index, const syntax *where) {
    if (view->elements && index->op == IR_CONSTANT && index->number >= 0 &&
        index->number < (double)extent_of(self, view, 0)) {
        return view->elements[(int)index->number];
    }
    array_view part = narrow_view(self, view, index, where);
    if (indexing_of(self, view) != INDEXED_BY_AXIS && part.depth == rank_of(self, view)) {
        return read_flat(self, &part, where);
    }
    value element = part.depth < rank_of(self, view) ? view_value(self, part)
                    : part.storage ? read_storage(self, part.storage, part.inside, flat_offset(self, &part))
                                   : read_input(self, &part);
    bool may_be_hole = part.storage && part.storage->may_have_holes;
    element.defined = may_be_hole ? ir_undefined(self->ir, IR_BOOL, 1) : part.inside;
    return element;
}

/* The element at `index` in row-major order. A number is every element of itself. */
value flat_element(lowering *self, value any, const array_shape *shape, ir_node *index) {
    ir_builder *ir = self->ir;
    int64_t pitch = shape_elements(shape);
    for (int axis = 0; any.kind == VALUE_ARRAY; axis++) {
        pitch /= max_i64(shape->extents[axis], 1);
        ir_node *along = ir_binary(ir, IR_DIVIDE, index, ir_integer(ir, pitch));
        index = ir_binary(ir, IR_REMAINDER, index, ir_integer(ir, pitch));
        any = array_element(self, any.view, along, NULL);
    }
    return any;
}

/* ---- Whole arrays ---- */

storage *new_storage(lowering *self, fact *about, int position) {
    int64_t length = shape_elements(&about->shape);
    storage *array = NEW(self->space, storage, 1);
    *array =
        (storage){about, about->type, (int)length, self->ir->variable_count, -1, .created_at = self->steps};
    if (length <= SMALL_ARRAY) {
        for (int i = 0; i < length; i++) {
            ir_new_variable(self->ir, ir_constant(self->ir, array->type, 1, 0));
        }
        return array;
    }
    if (length > MAX_LOCAL_ELEMENTS - self->local_elements) {
        refuse(self->space, position, "a cell's local arrays can have at most %d elements in all",
               MAX_LOCAL_ELEMENTS);
    }
    ir_program *program = self->ir->program;
    self->local_elements += array->length;
    array->type = array->type == IR_BOOL ? IR_WHOLE : array->type;
    array->local = program->local_count;
    APPEND(self->space, program->locals, program->local_count, ((ir_array){array->type, array->length}));
    return array;
}

static _Noreturn void refuse_sharing(lowering *self, const syntax *where) {
    refuse(self->space, where->position,
           "changing an array that two variables may share is not supported in kernels: build a new array");
}

static void share(lowering *self, storage *array, const syntax *where) {
    array->is_shared = true;
    for (const frame *open = self->frames; open; open = open->outer) {
        if (open->next_iteration && array->created_at < open->started_at &&
            array->changed_at > open->started_at) {
            refuse_sharing(self, where);
        }
    }
}

void copy_elements(lowering *self, const array_view *to, value from, const array_shape *shape,
                   const syntax *where) {
    ir_builder *ir = self->ir;
    if (from.kind == VALUE_ARRAY && from.view->storage && !from.view->is_temporary) {
        share(self, from.view->storage, where);
        share(self, to->storage, where);
    }
    ir_node *start = flat_offset(self, to);
    int count = (int)shape_elements(shape);
    if (count <= SMALL_ARRAY) {
        for (int i = 0; i < count; i++) {
            value element = flat_element(self, from, shape, ir_integer(ir, i));
            write_storage(self, to->storage, to->inside, ir_wrapping(ir, IR_ADD, start, ir_integer(ir, i)),
                          element, where);
        }
        return;
    }
    ir_scope *done = ir_begin_block(ir);
    ir_variable counter = ir_new_variable(ir, ir_integer(ir, 0));
    ir_begin_loop(ir, &(ir_node){.position = NO_POSITION, .trips = count});
    ir_node *index = ir_get(ir, counter);
    ir_jump_unless(ir, ir_binary(ir, IR_LESS, index, ir_integer(ir, count)), done);
    value element = flat_element(self, from, shape, index);
    write_storage(self, to->storage, to->inside, ir_wrapping(ir, IR_ADD, start, index), element, where);
    ir_set(ir, counter, ir_binary(ir, IR_ADD, index, ir_integer(ir, 1)));
    ir_end(ir);
    ir_end(ir);
}

static value new_array(lowering *self, fact *about, const array_shape *shape, const syntax *where) {
    about->shape = *shape;
    return whole_array(self, new_storage(self, about, where->position), true);
}

/* Of zeros, unless the caller is about to set every element. */
static value new_growing_array(lowering *self, array_shape first, bool will_be_set, const syntax *where) {
    fact *about = next_fact(self);
    array_shape shape = grown_shape(about, first);
    value array = new_array(self, about, &shape, where);
    storage *made = array.view->storage;
    made->can_grow = true;
    made->first_length = (int)first.extents[0];
    made->is_grown = shape.extents[0] > first.extents[0];
    made->may_have_holes = made->is_grown || !will_be_set;
    if (made->is_grown) {
        made->current_length = ir_new_variable(self->ir, ir_integer(self->ir, made->first_length));
    }
    if (made->may_have_holes) {
        copy_elements(self, array.view, whole_value(self, 0), &shape, where);
    }
    return array;
}

value make_array(lowering *self, const value *elements, int count, const syntax *where) {
    array_shape row = count ? fixed_shape(self, elements[0], where) : (array_shape){0};
    if (row.rank == MAX_ARRAY_RANK) {
        refuse(self->space, where->position, "an array can have at most %d dimensions", MAX_ARRAY_RANK);
    }
    array_shape shape = {row.rank + 1, {count, row.extents[0], row.extents[1], row.extents[2]}};
    value array = new_growing_array(self, shape, true, where);
    for (int i = 0; i < count; i++) {
        array_shape given = fixed_shape(self, elements[i], where->items[i]);
        if (!same_shape(&given, &row)) {
            refuse(self->space, where->items[i]->position, "an array's elements must all have one shape");
        }
        array_view part = narrow_view(self, array.view, ir_integer(self->ir, i), NULL);
        copy_elements(self, &part, elements[i], &row, where->items[i]);
    }
    array_view literal = *array.view;
    literal.elements = row.rank == 0 && !is_grown(&literal) ? elements : NULL;
    return view_value(self, literal);
}

value construct_array(lowering *self, built_in constructor, value length, const syntax *where) {
    const ir_node *count = as_number(self, length, where);
    if (count->op != IR_CONSTANT || !(count->number >= 0) || count->number != trunc(count->number)) {
        refuse(self->space, where->position, "an array's length must be a constant whole number");
    }
    array_shape shape = {1, {(int64_t)fmin(count->number, INT32_MAX)}};
    if (constructor == BUILT_IN_ARRAY) {
        return new_growing_array(self, shape, false, where);
    }
    value array = new_array(self, next_fact(self), &shape, where);
    array.view->storage->cut_to = constructor == BUILT_IN_INT32_ARRAY ? RIDGE_INT32 : RIDGE_FLOAT32;
    copy_elements(self, array.view, whole_value(self, 0), &shape, where);
    return array;
}

static void begin_change(lowering *self, const array_view *view, const syntax *where) {
    if (!view->storage) {
        refuse(self->space, where->position, "a kernel cannot change its inputs");
    }
    if (view->storage->is_shared) {
        refuse_sharing(self, where);
    }
    view->storage->changed_at = self->steps;
}

void fill_array(lowering *self, const array_view *view, value element, const syntax *where) {
    array_shape shape = fixed_shape(self, (value){VALUE_ARRAY, .view = view}, where);
    as_number(self, element, where);
    if (shape.rank != 1) {
        refuse(self->space, where->position, "only an array of numbers can be filled");
    }
    begin_change(self, view, where);
    view->storage->may_have_holes &= !view->is_temporary;
    copy_elements(self, view, element, &shape, where);
}

void assign_element(lowering *self, const array_view *view, ir_node *index, value element,
                    const syntax *where) {
    begin_change(self, view, where);
    prepare_write(self, view, index, extent_of(self, view, view->depth), element, where);
    array_view part = narrow_view(self, view, index, where);
    array_shape shape = fixed_shape(self, (value){VALUE_ARRAY, .view = &part}, where);
    array_shape given = fixed_shape(self, element, where);
    if (!same_shape(&shape, &given)) {
        refuse(self->space, where->position, "an array's elements must all have one shape");
    }
    if (shape.rank > 0 && view->storage->has_named_row) {
        refuse_sharing(self, where);
    }
    copy_elements(self, &part, element, &shape, where);
}

/* What a name that is never assigned again stands for. That is the array itself, unless it is a variable's,
 * which may be overwritten, or a part of an input that is to be changed, such as a pixel. */
value name_value(lowering *self, value any, const symbol *name, const syntax *where) {
    fact *about_copy = next_fact(self); /* Even for a number, which the next walk may find to be an array. */
    if (any.kind != VALUE_ARRAY) {
        return any.kind == VALUE_NUMBER
                   ? (value){VALUE_NUMBER, 0, any.may_be_boolean, any.number, .defined = any.defined}
                   : any;
    }
    const array_view *view = any.view;
    bool needs_copy = view->storage
                          ? view->storage->is_holder && !view->is_temporary && name->kind != SYMBOL_PARAMETER
                          : view->depth > 0 && name->has_element_assigned;
    if (needs_copy) {
        array_shape shape = fixed_shape(self, any, where);
        value copy = new_array(self, about_copy, &shape, where);
        copy_elements(self, copy.view, any, &shape, where);
        any.view = copy.view;
    } else if (view->storage && view->depth > 0) {
        view->storage->has_named_row = true;
    }
    return with_temporary(self, any, false);
}
