/* Lowering is type inference too. It walks the kernel as an interpreter would, with IR in place of numbers,
 * and writes each helper out where it is called, which specialises it for that call's types.
 *
 * One thing cannot be known on the way: a variable that is ever given a fraction is a float throughout. So
 * each place that holds changing values has a `fact`, which only widens, and the walk is repeated until no
 * fact changes. Their order identifies these places, so whether one is met must depend on the syntax alone,
 * and never on what a value turns out to be. */
#pragma once

#include "compiler/front/suggest.h"
#include "compiler/front/syntax.h"
#include "compiler/ir/builder.h"

#include <ridge/kernel.h>

typedef struct {
    int rank;
    int64_t extents[MAX_ARRAY_RANK];
} array_shape;

typedef struct fact {
    ir_type type; /* The widest so far of IR_BOOL, IR_WHOLE and the float type. */
    bool has_boolean;
    array_shape shape;
    /* Of an array that is written past its end: the length that it needs, and if it starts empty, its rows.
     */
    int64_t grown_length;
    array_shape grown_row;
    int64_t whole_length; /* Of such an array, where it is copied or returned. */
    bool is_measured;
    struct fact *next;
} fact;

/* A local array. A small one is a row of the builder's variables, and so ends up in registers. */
typedef struct {
    fact *fact;
    ir_type type;
    int length;
    ir_variable first_variable;
    int local;          /* Of the program, or -1 for a small array. */
    ridge_dtype cut_to; /* For a typed array; otherwise 0. */
    bool is_holder, may_have_holes;
    bool can_grow, is_grown, has_been_appended_to;
    int first_length;           /* Along the first axis, before it grew. */
    ir_variable current_length; /* Of one that is grown. */
    /* JavaScript would share an array that is copied here. The two differ only if it changes afterwards, and
     * that is refused. Times are counts of `steps`. */
    bool is_shared, has_named_row;
    int64_t created_at, changed_at;
} storage;

/* An array, or the part of it that some indices have chosen. */
typedef struct {
    storage *storage; /* NULL for an input. */
    int input;
    int depth;
    ir_node *indices[MAX_ARRAY_RANK];
    ir_node *inside;
    bool is_temporary; /* Nothing else refers to it. */
    /* Of a literal of numbers that has not been named: they keep their own types, as in [i, t] = [i + 1, t /
     * 2]. */
    const struct value *elements;
} array_view;

typedef enum {
    VALUE_UNSET, /* A name before its declaration. */
    VALUE_UNDEFINED,
    VALUE_NUMBER,
    VALUE_ARRAY,
    VALUE_OBJECT,
    VALUE_FUNCTION,
    VALUE_INTRINSIC, /* A function of Math or Number, or one that only the library has. */
    VALUE_BUILT_IN
} value_kind;

typedef enum {
    BUILT_IN_THIS,
    BUILT_IN_MATH,
    BUILT_IN_NUMBER,
    BUILT_IN_COLOR,
    BUILT_IN_ARRAY,
    BUILT_IN_FLOAT32_ARRAY,
    BUILT_IN_INT32_ARRAY
} built_in;

typedef struct value {
    value_kind kind;
    int index; /* The built_in, or the number of fields. */
    bool may_be_boolean;
    ir_node *number; /* IR_BOOL, IR_WHOLE or the float type. */
    union {
        ir_node *quotient; /* If the number is a quotient of whole numbers: the same before rounding. */
        const array_view *view;
        const struct field *fields;
        const syntax *function;
        const struct intrinsic *intrinsic;
    };
    /* Where JavaScript would not have `undefined` in its place; NULL for everywhere. See is_defined. */
    ir_node *defined;
} value;

typedef struct field {
    const char *name;
    value value;
} field;

/* Where values meet: a variable, or the result of a helper or of a conditional. */
typedef struct {
    fact *fact;
    ir_variable variable, defined;
    storage *storage;
    int64_t created_at;
} holder;

typedef struct {
    value value;
    holder holder; /* For a symbol that is a variable. */
} binding;

/* An open statement that can be left or continued, or an open call. */
typedef struct frame {
    const syntax *node;
    ir_scope *exit, *next_iteration;
    holder *result; /* Of a helper; NULL for the kernel. */
    int64_t started_at;
    const struct frame *outer;
} frame;

/* What one walk passes to the next. */
typedef struct {
    workspace *space; /* It outlasts the walks. */
    fact *facts;
    bool has_changed;
    bool has_stand_ins; /* See learn_shape. The walk's errors may then be false. */
    bool has_grown;     /* See growth.c. */
    int64_t total_steps;
    ir_result results[RIDGE_KERNEL_MAX_RESULTS];
    int result_count;
    bool is_image;
} knowledge;

typedef struct {
    workspace *space;
    const ir_signature *signature;
    const syntax_tree *tree;
    bool is_library;
    knowledge *known;
    ir_builder *ir;
    binding *bindings; /* By symbol. Without recursion, each has at most one instance at a time. */
    const frame *frames;
    fact **coming_fact; /* The link to it, which is NULL if no walk has come this far. */
    int fact_count, depth, local_elements;
    int64_t steps;
    ir_variable first_result, random_counter;
    ir_node *random_keys[2];
    struct risky_write *risky_writes;
    struct whole_use *whole_uses;
} lowering;

typedef struct {
    lowering *lowering;
    ir_builder *ir;
    const struct intrinsic *callee;
    const value *arguments;
    int count;
    const syntax *where;
} intrinsic_call;

typedef struct intrinsic {
    const char *name;
    int argument_count; /* Or ANY_COUNT. */
    ir_node *(*lower)(const intrinsic_call *call);
    ir_op op;
    ir_math function; /* For IR_MATH. */
} intrinsic;

/* lower.c */
fact *next_fact(lowering *self);
_Noreturn void start_again(lowering *self);
/* Every recursion goes between these two, which bound its depth and its length. */
void enter_node(lowering *self, const syntax *node);
void leave_node(lowering *self);
void return_from_kernel(lowering *self, value result, const syntax *where);
void set_color(lowering *self, const value *arguments, int count, const syntax *where);

/* numbers.c. `where` is what an error points at. */
value number_value(ir_node *number);
value whole_value(lowering *self, double number);
value literal_value(lowering *self, double number);
value integer_value(lowering *self, ir_node *integer);
const char *describe_value(value any);
/* The type that holds both: BOOL, then WHOLE, then a fraction. */
ir_type wider_type(ir_type a, ir_type b);
ir_node *as_number(lowering *self, value any, const syntax *where); /* Never IR_BOOL. */
ir_node *as_real(lowering *self, value any, const syntax *where);
ir_node *as_truth(lowering *self, value any, const syntax *where);
ir_node *as_int32(lowering *self, value any, const syntax *where);
ir_node *as_index(lowering *self, value any, const syntax *where);
value apply_unary(lowering *self, syntax_operator operation, value operand, const syntax *where);
value apply_binary(lowering *self, syntax_operator operation, value left, value right, const syntax *where);

/* intrinsics.c: the tables of Math, Number and the library's `this`. */
value intrinsic_member(lowering *self, built_in object, const syntax *member);
value global_function(const char *name);
value call_intrinsic(lowering *self, const intrinsic *callee, const value *arguments, int count,
                     const syntax *where);

/* math.c and machine.c. Each list ends with a row without a name. */
extern const intrinsic math_functions[], number_functions[], global_functions[], machine_functions[];
void start_random(lowering *self);

/* arrays.c */
value input_value(lowering *self, int input);
value array_length(lowering *self, const array_view *view);
array_shape fixed_shape(lowering *self, value any, const syntax *where);
bool same_shape(const array_shape *a, const array_shape *b);
int64_t shape_elements(const array_shape *shape);
value array_element(lowering *self, const array_view *view, ir_node *index, const syntax *where);
/* What a chain of indices comes to. At INDEXED_FLAT_WITHOUT_ROWS that is an element, however few they were.
 */
value finish_indexing(lowering *self, value any, const syntax *where);
/* The element of an array that has just one, which gpu.js programs use as a number. Anything else is kept. */
value sole_element(lowering *self, value any);
value flat_element(lowering *self, value any, const array_shape *shape, ir_node *index);
void assign_element(lowering *self, const array_view *view, ir_node *index, value element,
                    const syntax *where);
value make_array(lowering *self, const value *elements, int count, const syntax *where);
value construct_array(lowering *self, built_in constructor, value length, const syntax *where);
void fill_array(lowering *self, const array_view *view, value element, const syntax *where);
value name_value(lowering *self, value any, const symbol *name, const syntax *where);
value with_temporary(lowering *self, value array, bool is_temporary);
value whole_array(lowering *self, storage *array, bool is_temporary);
storage *new_storage(lowering *self, fact *about, int position);
/* Writes `from`, an array of this shape or one number for every element, at the start of `to`. */
void copy_elements(lowering *self, const array_view *to, value from, const array_shape *shape,
                   const syntax *where);
/* Ends the call where `fails`, naming the cell. */
ir_node *fault_if(lowering *self, ir_node *fails, fault_kind kind, const syntax *where);
/* Ends the call with FAULT_OUTSIDE unless `holds`. */
ir_node *check_inside(lowering *self, ir_node *holds, const syntax *where);

/* growth.c */
/* The length of a grown array that is about to be copied or returned. */
int64_t length_as_a_whole(lowering *self, const storage *array, const syntax *where);
array_shape grown_shape(const fact *about, array_shape first);
/* Comes before each write of `element` at `index` of a local array whose extent there is `extent`. */
void prepare_write(lowering *self, const array_view *view, ir_node *index, int64_t extent, value element,
                   const syntax *where);
void grow_by_ranges(lowering *self, const ir_program *program);

/* holders.c */
/* Converts to the type that a place has on this walk, and widens its fact for the next. */
ir_node *admit(lowering *self, fact *spot, ir_type type, value number);
value read_as_known(lowering *self, const fact *spot, ir_node *number);
holder new_holder(lowering *self);
void store_holder(lowering *self, holder *spot, value any, const syntax *where);
value load_holder(lowering *self, const holder *spot);

/* members.c */
value built_in_value(built_in which);
value object_value(const field *fields, int count);
const field *find_field(value object, const char *name);
value member_of(lowering *self, value object, const syntax *member);
ir_node *channel_index(lowering *self, const syntax *member);

/* A variable, or an element whose array and index have been evaluated. */
typedef struct {
    const syntax *node;
    const array_view *view;
    ir_node *index;
} place;

/* expressions.c */
value lower_expression(lowering *self, const syntax *node);
void write_place(lowering *self, const place *to, value any);
/* Gives a value to the names of a declaration or parameter, or to the target of an assignment. */
void bind_pattern(lowering *self, const syntax *pattern, value any);

/* choices.c: `&&`, `||`, `??` and `?:` */
/* With a `target`, the right operand is also assigned to it. */
value lower_logical(lowering *self, const syntax *node, value left, const place *target);
value lower_left_operand(lowering *self, const syntax *node);
value lower_conditional(lowering *self, const syntax *node);
/* An expression of which only the truth matters, or only the effects. Its arms may then differ in kind. */
ir_node *lower_condition(lowering *self, const syntax *node);
void lower_effects(lowering *self, const syntax *node);
ir_node *is_defined(lowering *self, value any, const syntax *where);

/* relax.c: makes float32 of the doubles that need not be exact. */
ir_program *relax_precision(workspace *space, const ir_program *program);

/* statements.c */
void enter_scope(lowering *self, const syntax *scope);
void lower_statement(lowering *self, const syntax *node);
void lower_body(lowering *self, const syntax *function, const value *arguments, int count,
                int statement_count);
value call_helper(lowering *self, const syntax *function, const value *arguments, int count,
                  const syntax *where);
