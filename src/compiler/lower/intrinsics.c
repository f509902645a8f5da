/* Finding and calling the functions and constants that JavaScript has built in. */
#include "compiler/lower/lowering.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    double number;
} named_number;

static const named_number math_constants[] = {{"E", M_E},
                                              {"LN10", M_LN10},
                                              {"LN2", M_LN2},
                                              {"LOG10E", M_LOG10E},
                                              {"LOG2E", M_LOG2E},
                                              {"PI", M_PI},
                                              {"SQRT1_2", M_SQRT1_2},
                                              {"SQRT2", M_SQRT2},
                                              {0}};

static const named_number number_constants[] = {
    {"EPSILON", DBL_EPSILON},         {"MAX_SAFE_INTEGER", 0x1p53 - 1}, {"MAX_VALUE", DBL_MAX},
    {"MIN_SAFE_INTEGER", 1 - 0x1p53}, {"MIN_VALUE", DBL_TRUE_MIN},      {"NaN", NAN},
    {"NEGATIVE_INFINITY", -INFINITY}, {"POSITIVE_INFINITY", INFINITY},  {0}};

static const struct {
    const char *name;
    const intrinsic *functions;
    const named_number *constants;
} objects[] = {[BUILT_IN_THIS] = {"this", machine_functions, (const named_number[]){{0}}},
               [BUILT_IN_MATH] = {"Math", math_functions, math_constants},
               [BUILT_IN_NUMBER] = {"Number", number_functions, number_constants}};

static value find_function(const intrinsic *list, const char *name) {
    while (list->name && strcmp(list->name, name) != 0) {
        list++;
    }
    return (value){list->name ? VALUE_INTRINSIC : VALUE_UNDEFINED, .intrinsic = list};
}

value global_function(const char *name) {
    return find_function(global_functions, name);
}

value intrinsic_member(lowering *self, built_in object, const syntax *member) {
    const char *name = member->word->text;
    value function = find_function(objects[object].functions, name);
    if (function.kind == VALUE_INTRINSIC) {
        return function;
    }
    for (const named_number *constant = objects[object].constants; constant->name; constant++) {
        if (strcmp(name, constant->name) == 0) {
            return literal_value(self, constant->number);
        }
    }
    suggestion nearest = {name};
    for (const intrinsic *each = objects[object].functions; each->name; each++) {
        suggest(&nearest, each->name);
    }
    for (const named_number *constant = objects[object].constants; constant->name; constant++) {
        suggest(&nearest, constant->name);
    }
    refuse(self->space, member->position, "%s has no '%.60s' in kernels%s", objects[object].name, name,
           suggestion_text(self->space, &nearest));
}

value call_intrinsic(lowering *self, const intrinsic *callee, const value *arguments, int count,
                     const syntax *where) {
    /* gpu.js passes this on to GLSL, where it is atan2, and programs rely on that. */
    if (count == 2 && strcmp(callee->name, "atan") == 0) {
        callee = find_function(math_functions, "atan2").intrinsic;
    }
    int wanted = callee->argument_count;
    if (wanted != ANY_COUNT && count != wanted) {
        bool is_math = find_function(math_functions, callee->name).kind == VALUE_INTRINSIC;
        refuse(self->space, where->position, "%s%s takes %d argument%s, not %d", is_math ? "Math." : "",
               callee->name, wanted, wanted == 1 ? "" : "s", count);
    }
    return number_value(callee->lower(&(intrinsic_call){self, self->ir, callee, arguments, count, where}));
}
