/* The IR as text, for people: `ridge emit --target ir`. */
#include "compiler/ir/ir.h"

static const char *const op_names[] = {[IR_ADD] = "add",
                                       "subtract",
                                       "multiply",
                                       "divide",
                                       "remainder",
                                       "min",
                                       "max",
                                       "negate",
                                       "abs",
                                       "floor",
                                       "ceil",
                                       "trunc",
                                       "sqrt",
                                       "math",
                                       "and",
                                       "or",
                                       "xor",
                                       "not",
                                       "shift_left",
                                       "shift_right",
                                       "shift_right_unsigned",
                                       "leading_zeros",
                                       "less",
                                       "less_equal",
                                       "equal",
                                       "not_equal",
                                       "below",
                                       "select",
                                       "convert",
                                       "unsigned",
                                       "to_int32",
                                       "to_index",
                                       "splat",
                                       "any",
                                       "weave",
                                       "cycle table",
                                       "load table",
                                       "load input",
                                       "load local",
                                       "store local",
                                       "load strip",
                                       "store strip",
                                       "store result",
                                       "check",
                                       "if",
                                       "block",
                                       "loop",
                                       "jump"};

_Static_assert(COUNT_OF(op_names) == IR_PHI, "every operation has a name");

static void print_value(const ir_node *node, text_buffer *text) {
    char axis = "xyz"[node->axis % 3];
    switch (node->op) {
    case IR_CONSTANT:
        if (node->type == IR_BOOL) {
            text_print(text, node->number != 0 ? "true" : "false");
        } else {
            text_print(text, "%.*g", node->type == IR_F32 ? 9 : 17, node->number);
        }
        break;
    case IR_UNDEFINED:
        text_print(text, "undefined");
        break;
    case IR_THREAD:
    case IR_SIZE:
        text_print(text, "%s.%c", node->op == IR_THREAD ? "thread" : "output", axis);
        break;
    case IR_EXTENT:
        text_print(text, "input%d.shape[%d]", node->index, node->axis);
        break;
    case IR_NUMBER:
    case IR_SEED:
        text_print(text, "%s%d", node->op == IR_NUMBER ? "input" : "seed", node->index);
        break;
    case IR_LANE:
        text_print(text, "lane");
        break;
    default:
        text_print(text, "v%d", node->id);
    }
}

static void print_definition(const ir_node *node, text_buffer *text) {
    static const char *const type_names[] = {"void", "bool", "i32", "whole", "f32", "f64"};
    text_print(text, "v%d:%s", node->id, type_names[node->type]);
    if (node->lanes > 1) {
        text_print(text, "x%d", node->lanes);
    }
}

static void print_operation(const ir_node *node, text_buffer *text) {
    text_print(text, "%s", node->op == IR_MATH ? ir_math_name(node->index) : op_names[node->op]);
    if (node->op >= IR_CYCLE && node->op <= IR_STORE) {
        text_print(text, "%d", node->index);
    } else if (node->op >= IR_IF) {
        text_print(text, " @%d", node->op == IR_JUMP ? node->target->id : node->id);
    }
    for (int i = 0; i < node->operand_count; i++) {
        text_print(text, i ? ", " : " ");
        print_value(node->operands[i], text);
        if (node->op == IR_LOAD && i > 0 && node->steps[i - 1]) {
            text_print(text, " step %d", node->steps[i - 1]);
        }
    }
    for (int i = 0; i < node->phi_count; i++) {
        text_print(text, i ? ", " : " -> ");
        print_definition(node->phis[i], text);
    }
    if (node->op == IR_LOOP && node->limit) {
        text_print(text, " (fails after %" PRId64 " trips)", node->limit);
    } else if (node->op == IR_LOOP && node->trips != UNKNOWN_TRIPS) {
        text_print(text, " (at most %" PRId64 " trips)", node->trips);
    }
    text_print(text, node->wraps ? " (wraps)\n" : "\n");
}

static void print_region(const ir_region *region, int depth, text_buffer *text) {
    FOR_EACH_NODE(node, region) {
        text_print(text, "%*s", 2 * depth, "");
        if (node->type != IR_VOID) {
            print_definition(node, text);
            text_print(text, " = ");
        }
        print_operation(node, text);
        for (int i = 0; i < ir_region_count(node); i++) {
            if (i == 1) {
                text_print(text, "%*selse\n", 2 * depth, "");
            }
            print_region(&node->regions[i], depth + 1, text);
        }
    }
}

void ir_print(const ir_program *program, text_buffer *text) {
    text_print(text, "tile of %d x %d cells, in vectors of %d\n", program->vectors * program->lanes,
               program->rows, program->lanes);
    print_region(&program->body, 1, text);
}

const char *ir_infix_operator(ir_op op) {
    static const char *const operators[IR_PHI] = {[IR_ADD] = "+",
                                                  [IR_SUBTRACT] = "-",
                                                  [IR_MULTIPLY] = "*",
                                                  [IR_DIVIDE] = "/",
                                                  [IR_REMAINDER] = "%",
                                                  [IR_AND] = "&",
                                                  [IR_OR] = "|",
                                                  [IR_XOR] = "^",
                                                  [IR_SHIFT_LEFT] = "<<",
                                                  [IR_SHIFT_RIGHT] = ">>",
                                                  [IR_SHIFT_RIGHT_UNSIGNED] = ">>",
                                                  [IR_LESS] = "<",
                                                  [IR_LESS_EQUAL] = "<=",
                                                  [IR_EQUAL] = "==",
                                                  [IR_NOT_EQUAL] = "!=",
                                                  [IR_BELOW] = "<"};
    return operators[op];
}
