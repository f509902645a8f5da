/* What the shading languages share: their limits, their numbers and faults, and how a kernel is cut up.
 *
 * On the web, an invocation of a shader computes a *group* of neighbouring cells. Where the cells' control
 * flow is the same they go through it together, and share their loads. */
#pragma once

#include "compiler/targets/printer.h"

/* A shader's `numbers`: the seed; PROBE_TRIPS and 0, which its compiler must not know; and each argument. */
enum { NUMBER_SEED, NUMBER_OPAQUE, NUMBER_INPUTS };
enum { PROBE_TRIPS = 3 };

/* A fault is reported as its position in the source times FAULT_CODES, plus a fault_kind or this. */
enum { FAULT_LOOPS_CUT = FAULT_KINDS, FAULT_CODES };

/* Whether an invocation gets several cells. PACK_FOR_GPU leaves enough invocations to fill a GPU, and
 * PACK_FOR_PROCESSOR enough for the few cores of a software adapter. */
typedef enum { PACK_FOR_GPU, PACK_ALWAYS, PACK_NEVER, PACK_FOR_PROCESSOR } shader_packing;

typedef struct {
    shader_packing packing;
    int most_columns, most_rows; /* Of a group. */
    bool needs_columns;          /* Even cells that share nothing are better in a group. */
} group_wishes;

/* A dialect's functions are given its first member. */
typedef struct {
    c_printer printer;
    const ir_signature *signature; /* The kernel's. That of the printer's program counts groups. */
    int columns, rows;
    bool has_checks;
    bool has_uneven_loops; /* Some cells may take far longer than others. */
    bool may_be_cut;       /* Its loops may run for longer than llvmpipe allows. */
    bool is_read[MAX_INPUTS], is_read_in_quads[MAX_INPUTS];
} shader_plan;

shader_plan plan_shader(workspace *space, const c_dialect *dialect, const ir_program *lowered,
                        const range *numbers, group_wishes wishes, text_buffer *text);

/* Refuses a kernel that a driver would take minutes to compile. */
void check_shader_size(const c_printer *printer);

static inline const shader_plan *plan_of(const c_printer *printer) {
    return (const shader_plan *)printer;
}

static inline unsigned fault_code(const ir_node *check) {
    return (unsigned)(check->position * FAULT_CODES + check->index);
}

/* The pattern of a float32 operation that both languages write alike, or NULL. It calls `rounded` and the
 * other functions that each language's basics define. */
const char *shader_float_pattern(const ir_node *node);

/* Opens a JSON object, with the members that every layout has. The caller adds its own, and the `}`. */
void start_layout(const shader_plan *plan, text_buffer *layout);
