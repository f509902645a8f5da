/* What values each node of a scalar program can take. Bounds checks, integer lanes, unrolling and the split
 * into an interior and borders all follow from this. */
#pragma once

#include "compiler/passes/interval.h"

/* All zero assumes nothing. */
typedef struct {
    const range *numbers;              /* By input, for number arguments; or NULL. */
    int64_t left_margin, right_margin; /* Columns that the program will not be run on. */
    bool distrusts_data;               /* Inputs may hold anything, whatever their type. */
} assumptions;

typedef struct {
    range range;       /* Of an IF, its condition's. */
    range operands[2]; /* Where this node uses them, which the branches around it may have narrowed. */
    int64_t trips;     /* Of a loop. */
    bool is_reached;
} node_ranges;

/* A table by id. */
node_ranges *find_ranges(workspace *space, const ir_program *program, const assumptions *assumed);
