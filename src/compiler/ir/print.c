/* The IR as text, for people: `ridge emit --target ir`. */
#include "compiler/ir/ir.h"

static void print_value(const ir_node *node, text_buffer *text) {
    const char *name = ir_operation_of(node->op)->name;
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
    case IR_LANE:
        text_print(text, "%s", name);
        break;
    case IR_THREAD:
    case IR_SIZE:
        text_print(text, "%s.%c", name, axis);
        break;
    case IR_EXTENT:
        text_print(text, "input%d.shape[%d]", node->index, node->axis);
        break;
    case IR_NUMBER:
    case IR_SEED:
    case IR_PARAMETER:
        text_print(text, "%s%d", name, node->index);
        break;
    default:
        text_print(text, "v%d", node->id);
    }
}

static void print_definition(const ir_node *node, text_buffer *text) {
    text_print(text, "v%d:%s", node->id, ir_type_name(node->type));
    if (node->lanes > 1) {
        text_print(text, "x%d", node->lanes);
    }
}

static bool names_a_place(const ir_node *node) {
    ir_role role = ir_role_of(node);
    return role == IR_ROLE_READ || role == IR_ROLE_RELOAD || node->op == IR_COLUMN ||
           (role == IR_ROLE_EFFECT && node->op != IR_CHECK && node->op != IR_RETURN);
}

static void print_operation(const ir_node *node, text_buffer *text) {
    text_print(text, "%s",
               node->op == IR_MATH ? ir_math_of(node->index)->name : ir_operation_of(node->op)->name);
    if (names_a_place(node)) {
        text_print(text, "%d", node->index);
    } else if (node->op == IR_CALL) {
        text_print(text, " %s", node->callee->function->name);
    } else if (ir_role_of(node) == IR_ROLE_CONTROL) {
        text_print(text, " @%d", node->op == IR_JUMP ? node->target->id : node->id);
    }
    for (int i = 0; i < node->operand_count; i++) {
        text_print(text, i ? ", " : " ");
        print_value(node->operands[i], text);
        if ((node->op == IR_LOAD || node->op == IR_LOAD_RUNS) && i > 0 && node->steps[i - 1]) {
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
