/* Tying names to symbols: what names.c and redeclared.c share. */
#pragma once

#include "compiler/front/syntax.h"

/* The scopes and statements around a node, innermost first. */
typedef struct enclosure {
    syntax *node;
    const struct enclosure *outer;
    int entered_at;
} enclosure;

typedef struct {
    workspace *space;
    int symbol_count;
    int clock; /* Counts nodes in the order that they run. */
} resolver;

/* Ties each name below `file` to its symbol, and returns how many symbols there are. */
int resolve_names(workspace *space, syntax *file);

/* Each gives the version of a `var` that the name means. `around` starts with the declaration. */
symbol *define_var(resolver *self, symbol *var, const enclosure *around);
symbol *use_var(resolver *self, symbol *var, const enclosure *around);
/* Whether the assignment that `around` starts with makes a version. */
bool redeclares_var(const enclosure *around);
/* At the end of its scope. */
void settle_var(symbol *var);
