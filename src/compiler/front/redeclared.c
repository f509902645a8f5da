/* A `var` that is declared again. Old code, and what build tools make of `let`, uses one name for unrelated
 * values, such as arrays of two lengths. So each declaration makes a version, which is a symbol of its own. If
 * some use could see two versions, or none, they are merged into one variable, as JavaScript has it. */
#include "compiler/front/names.h"

typedef struct var_history {
    symbol **versions; /* The first is the var's own symbol. */
    int version_count;
    const syntax *home; /* The list of statements that declared the newest. */
    int defined_at, used_at;
    bool is_captured, must_merge;
} var_history;

static var_history *history_of(resolver *self, symbol *var) {
    var->history = var->history ? var->history : NEW(self->space, var_history, 1);
    return var->history;
}

symbol *define_var(resolver *self, symbol *var, const enclosure *around) {
    var_history *history = history_of(self, var);
    /* On its next trip, a loop that has used the last version would see this one. */
    for (const enclosure *each = around; each && each->entered_at > history->defined_at; each = each->outer) {
        bool is_loop = each->node->kind == SYNTAX_WHILE || each->node->kind == SYNTAX_DO;
        history->must_merge |= is_loop && history->used_at > each->entered_at;
    }
    symbol *version = var;
    if (history->version_count > 0) {
        version = NEW(self->space, symbol, 1);
        *version = (symbol){var->name, SYMBOL_VAR, self->symbol_count++, .owner = var->owner};
    }
    APPEND(self->space, history->versions, history->version_count, version);
    history->home = around->outer && around->outer->node->is_open ? around->outer->node : NULL;
    history->must_merge |= history->is_captured && history->home != var->owner;
    history->defined_at = self->clock++;
    return version;
}

symbol *use_var(resolver *self, symbol *var, const enclosure *around) {
    var_history *history = history_of(self, var);
    while (around && around->node->kind != SYNTAX_FUNCTION) {
        around = around->outer;
    }
    bool is_captured = around && around->node != var->owner;
    history->is_captured |= is_captured;
    /* A helper may come before the file's own vars, which all have their values before the kernel runs. */
    bool is_early = is_captured && history->version_count == 0 && var->owner->kind == SYNTAX_BLOCK;
    history->must_merge |= !is_early && !(history->home && history->home->is_open);
    history->used_at = self->clock++;
    return history->version_count > 0 ? history->versions[history->version_count - 1] : var;
}

void settle_var(symbol *var) {
    const var_history *history = var->history;
    bool merges = history->must_merge || (history->is_captured && history->version_count > 1);
    var->is_variable |= merges;
    for (int i = 1; i < history->version_count; i++) {
        symbol *version = history->versions[i];
        if (merges) {
            version->id = var->id;
            version->is_variable = true;
        } else {
            version->next_in_scope = var->next_in_scope;
            version->shadowed = var->shadowed;
            var->next_in_scope = version;
        }
    }
}
