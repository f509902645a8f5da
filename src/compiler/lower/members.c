/* Properties: of `this`, of objects and of arrays. */
#include "compiler/lower/lowering.h"

#include <string.h>

value built_in_value(built_in which) {
    return (value){VALUE_BUILT_IN, (int)which};
}

value object_value(const field *fields, int count) {
    return (value){VALUE_OBJECT, count, .fields = fields};
}

static value axes_object(lowering *self, ir_op leaf) {
    field *fields = NEW(self->space, field, 3);
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = self->signature->size[axis];
        ir_node *number = leaf == IR_SIZE && size != SYMBOLIC ? ir_integer(self->ir, size)
                                                              : ir_leaf(self->ir, leaf, IR_I32, 0, axis);
        fields[axis] = (field){(const char *[]){"x", "y", "z"}[axis], integer_value(self, number)};
    }
    return object_value(fields, 3);
}

static value constants_object(lowering *self) {
    const ir_signature *signature = self->signature;
    int count = signature->input_count - signature->argument_count;
    field *fields = NEW(self->space, field, count);
    for (int i = 0; i < count; i++) {
        int input = signature->argument_count + i;
        fields[i] = (field){signature->inputs[input].constant_name, input_value(self, input)};
    }
    return object_value(fields, count);
}

const field *find_field(value object, const char *name) {
    for (int i = 0; i < object.index; i++) {
        if (strcmp(object.fields[i].name, name) == 0) {
            return &object.fields[i];
        }
    }
    return NULL;
}

static value object_member(lowering *self, value object, const syntax *member) {
    const char *name = member->word->text;
    const field *found = find_field(object, name);
    if (found) {
        return found->value;
    }
    suggestion nearest = {name};
    for (int i = 0; i < object.index; i++) {
        suggest(&nearest, object.fields[i].name);
    }
    bool is_constant = member->kind == SYNTAX_MEMBER && member->first->kind == SYNTAX_MEMBER &&
                       strcmp(member->first->word->text, "constants") == 0;
    refuse(self->space, member->position,
           is_constant ? "no constant called '%.60s' was given%s" : "this has no property '%.60s'%s", name,
           suggestion_text(self->space, &nearest));
}

static value this_member(lowering *self, const syntax *member) {
    const char *name = member->word->text;
    if (strcmp(name, "thread") == 0 || strcmp(name, "output") == 0) {
        return axes_object(self, name[0] == 't' ? IR_THREAD : IR_SIZE);
    }
    if (strcmp(name, "constants") == 0) {
        return constants_object(self);
    }
    if (self->is_library) {
        return intrinsic_member(self, BUILT_IN_THIS, member);
    }
    const field fields[] = {{"color", built_in_value(BUILT_IN_COLOR)}, {"thread"}, {"output"}, {"constants"}};
    return object_member(self, object_value(fields, COUNT_OF(fields)), member);
}

/* gpu.js names the elements of a pixel. */
ir_node *channel_index(lowering *self, const syntax *member) {
    const char *channels = "rgba";
    const char *name = member->word->text;
    if (strlen(name) == 1 && strchr(channels, name[0])) {
        return ir_integer(self->ir, strchr(channels, name[0]) - channels);
    }
    suggestion nearest = {name};
    suggest(&nearest, "length");
    refuse(self->space, member->position, "'.%.60s' of an array is not supported in kernels%s", name,
           suggestion_text(self->space, &nearest));
}

value member_of(lowering *self, value object, const syntax *member) {
    if (object.kind == VALUE_ARRAY) {
        return strcmp(member->word->text, "length") == 0
                   ? array_length(self, object.view)
                   : array_element(self, object.view, channel_index(self, member), member);
    }
    if (object.kind == VALUE_BUILT_IN && object.index == BUILT_IN_THIS) {
        return this_member(self, member);
    }
    if (object.kind == VALUE_BUILT_IN && (object.index == BUILT_IN_MATH || object.index == BUILT_IN_NUMBER)) {
        return intrinsic_member(self, (built_in)object.index, member);
    }
    if (object.kind != VALUE_OBJECT) {
        refuse(self->space, member->position, "%s has no property '%.60s' in kernels", describe_value(object),
               member->word->text);
    }
    return object_member(self, object, member);
}
