/* A `var` that is declared again. Old code, and what build tools make of `let`, uses one name for unrelated
 * values, such as arrays of two lengths. So each declaration makes a version, which is a symbol of its own,
 * and so does an assignment that a minifier may have made of one. If some use could see two versions, or
 * none, they are merged into one variable, as JavaScript has it. */
#include "compiler/front/names.h"

typedef struct var_history {
    symbol **versions; /* The first is the var's own symbol. */
    int version_count;
    const syntax *home; /* The rest of this node is sure to see the newest. */
    int defined_at, used_at;
    bool is_captured, must_merge;
} var_history;

static var_history *history_of(resolver *self, symbol *var) {
    var->history = var->history ? var->history : NEW(self->space, var_history, 1);
    return var->history;
}

static bool always_runs(const syntax *parent, const syntax *child) {
    bool is_item = false;
    for (int i = 0; i < parent->item_count; i++) {
        is_item |= (parent->kind == SYNTAX_VARIABLES ? parent->items[i]->second : parent->items[i]) == child;
    }
    switch (parent->kind) {
    case SYNTAX_FUNCTION:
    case SYNTAX_WHILE:
    case SYNTAX_DO:
    case SYNTAX_SWITCH:
    case SYNTAX_LABELLED:
        return false;
    case SYNTAX_IF:
    case SYNTAX_CONDITIONAL:
        return child == parent->first;
    default:
        return is_item || child == parent->first ||
               (child == parent->second && !is_short_circuit(parent->operation));
    }
}

/* A jump may leave a list of statements early, so only its first is sure to run. */
static const syntax *home_of(const enclosure *definition) {
    const enclosure *home = definition;
    while (home->outer && always_runs(home->outer->node, home->node)) {
        const syntax *part = home->node;
        home = home->outer;
        if ((home->node->kind == SYNTAX_BLOCK || home->node->kind == SYNTAX_CASE) &&
            home->node->items[0] != part) {
            break;
        }
    }
    return home->node;
}

static bool is_captured(const symbol *var, const enclosure *around) {
    while (around && around->node->kind != SYNTAX_FUNCTION) {
        around = around->outer;
    }
    return around && around->node != var->owner;
}

bool redeclares_var(const enclosure *around) {
    const syntax *assignment = around->node;
    const symbol *var = assignment->first->kind == SYNTAX_NAME ? assignment->first->word->symbol : NULL;
    if (assignment->operation || !var || var->kind != SYMBOL_VAR || is_captured(var, around)) {
        return false;
    }
    syntax_kind given = assignment->second->kind;
    return !var->history || given == SYNTAX_ARRAY || given == SYNTAX_FUNCTION || given == SYNTAX_OBJECT;
}

symbol *define_var(resolver *self, symbol *var, const enclosure *around) {
    var_history *history = history_of(self, var);
    history->home = home_of(around);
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
    history->must_merge |= history->is_captured && history->home != var->owner;
    history->defined_at = self->clock++;
    return version;
}

symbol *use_var(resolver *self, symbol *var, const enclosure *around) {
    var_history *history = history_of(self, var);
    history->is_captured |= is_captured(var, around);
    /* A helper may come before the file's own vars, which all have their values before the kernel runs. */
    bool is_early =
        is_captured(var, around) && history->version_count == 0 && var->owner->kind == SYNTAX_BLOCK;
    history->must_merge |= !is_early && !(history->home && history->home->is_entered);
    history->used_at = self->clock++;
    return history->version_count > 0 ? history->versions[history->version_count - 1] : var;
}

void settle_var(symbol *var) {
    const var_history *history = var->history;
    bool merges = history->must_merge || history->version_count == 0 ||
                  (history->is_captured && history->version_count > 1);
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
