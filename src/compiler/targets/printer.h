/* Scalar IR as source, in the languages that spell things much as C does: CUDA, OpenCL, GLSL and WGSL.
 * Each node becomes a variable. What differs between them is in a `c_dialect`; what surrounds a cell is up to
 * the target. */
#pragma once

#include "compiler/library/library.h"
#include "compiler/passes/ranges.h"

typedef struct c_printer c_printer;

typedef struct {
    const char *types[IR_TYPE_COUNT];
    const char *qualifiers[IR_TYPE_COUNT]; /* Before a type in a declaration; or NULL. */
    const char *function_prefix, *rare_function_prefix;
    bool casts_by_call;
    int deepest_loop; /* 0 if there is no limit. */
    /* How to write a lanewise operation, with $0, $1 and $2 for its operands. NULL if it is as in C. */
    const char *(*pattern)(const ir_node *node);
    const char *(*literal)(const c_printer *self, ir_type type, double number);
    const char *(*argument)(const c_printer *self, const ir_node *node); /* An IR_NUMBER or an IR_SEED. */
    const char *(*element)(const c_printer *self, const ir_node *load);  /* Whatever its predicate. */
    void (*store)(const c_printer *self, const ir_node *store);
    const char *(*fault)(const c_printer *self, const ir_node *check); /* The statements for a failed one. */
    const char *quad_types[IR_TYPE_COUNT]; /* Of four elements, if the program has been through load_quads. */
    /* WGSL's grammar: types follow names, `select` stands for `?:`, and integers have a suffix. */
    bool is_wgsl;
} c_dialect;

struct c_printer {
    workspace *space;
    const c_dialect *dialect;
    kernel_library library;
    const ir_program *program;
    text_buffer *text;
    int indent;
};

#define LINE(self, format, ...)                                                                              \
    text_print((self)->text, "%*s" format "\n", 4 * (self)->indent, "", ##__VA_ARGS__)
#define TEXT(self, ...) workspace_format((self)->space, __VA_ARGS__)

/* Runs the passes that leave a lowered kernel with nothing that the dialect lacks. The result is its
 * `program`. */
c_printer start_printer(workspace *space, const c_dialect *dialect, number_unit unit,
                        const ir_program *lowered, const range *numbers, text_buffer *text);
/* The same for a program that is optimised already. */
c_printer start_printer_optimized(workspace *space, const c_dialect *dialect, number_unit unit,
                                  const ir_program *program, text_buffer *text);
/* How many operations the calls come to, for a driver that writes each out in place. */
double inlined_library_size(const c_printer *self);
/* The definitions of the functions that the program calls. */
void print_library(const c_printer *self);
/* The statements for the cell at x, y and z. */
void print_cell(c_printer *self);

const char *operand_text(const c_printer *self, const ir_node *node, int index);
/* Negative literals are in brackets, so that one can follow any operator. */
const char *integer_literal(workspace *space, int32_t number);
/* Of a finite number, with enough digits to give back a float32 or else a float64. */
const char *decimal_literal(workspace *space, double number, bool is_single, const char *suffix);
