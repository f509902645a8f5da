/* Keeping a pixel's channels side by side.
 *
 * With a lane for each cell, reading image[y][x][c] has to pull the channels apart, and the store weaves them
 * together again. But when the channels go through the same operations, as in a blur, those can be done on
 * the interleaved values, in vectors as many times longer as there are channels, with no shuffle at all. This
 * pass follows each store's components back for as long as they match, and adds the long operations beside
 * the old ones, which mostly die. */
#include "compiler/passes/passes.h"

enum { MAX_DEPTH = 2000 };

/* A value for each channel. One whose result is not wanted is NULL. */
typedef struct {
    ir_node *channels[MAX_WOVEN_CHANNELS];
} bundle;

typedef struct known_bundle {
    bundle parts;
    ir_node *woven;
    struct known_bundle *next;
} known_bundle;

typedef struct {
    workspace *space;
    ir_program *program;
    int channel_count;
    ir_node **jumps;
    /* By the id of an original node. */
    ir_region **homes;
    ir_node **previous;
    known_bundle **known;
} weaver;

static void find_homes(weaver *self, ir_region *region) {
    ir_node *previous = NULL;
    FOR_EACH_NODE(node, region) {
        self->homes[node->id] = region;
        self->previous[node->id] = previous;
        previous = node;
        find_homes(self, &node->regions[0]);
        find_homes(self, &node->regions[1]);
    }
}

static ir_node *new_node(weaver *self, const ir_node *like, ir_op op, int operand_count) {
    ir_node *node = NEW(self->space, ir_node, 1);
    *node = (ir_node){op,
                      like->type,
                      like->lanes * self->channel_count,
                      self->program->node_count,
                      NEW(self->space, ir_node *, operand_count),
                      operand_count,
                      .number = like->number,
                      .index = like->index,
                      .is_rare = like->is_rare,
                      .wraps = like->type == IR_I32};
    APPEND(self->space, self->program->nodes, self->program->node_count, node);
    return node;
}

static ir_node *insert_before(weaver *self, const ir_node *original, ir_node *node) {
    ir_node **previous = &self->previous[original->id];
    ir_node **link = *previous ? &(*previous)->next : &self->homes[original->id]->first;
    node->next = *link;
    *link = node;
    *previous = node;
    return node;
}

/* The channel that comes last in the program, before which all their operands exist. */
static ir_node *last_of(const weaver *self, const bundle *parts) {
    ir_node *last = NULL;
    for (int c = 0; c < self->channel_count; c++) {
        last = parts->channels[c] && (!last || parts->channels[c]->id > last->id) ? parts->channels[c] : last;
    }
    return last;
}

/* Whether it reads `channel` of consecutive pixels. */
static bool reads_channel(const weaver *self, const ir_node *load, int channel) {
    const ir_input *input = &self->program->signature->inputs[load->index];
    int last = input->rank - 1;
    bool matches = last > 0 && input->shape[last] == self->channel_count && load->operands[0]->lanes == 1 &&
                   ir_is_constant(load->operands[1 + last], channel);
    for (int axis = 0; matches && axis <= last; axis++) {
        matches = load->steps[axis] == (axis == last - 1);
    }
    return matches;
}

static bool are_alike(const weaver *self, const ir_node *a, const ir_node *b) {
    if (a->op != b->op || a->type != b->type || a->operand_count != b->operand_count) {
        return false;
    }
    if (a->op == IR_PHI) {
        return a->target == b->target;
    }
    bool alike = (ir_is_lanewise(a) || a->op == IR_LOAD) && a->index == b->index &&
                 a->is_rare == b->is_rare && self->homes[a->id] == self->homes[b->id];
    for (int i = 0; alike && i < a->operand_count - (a->op == IR_LOAD); i++) {
        alike = a->op == IR_LOAD ? a->operands[i] == b->operands[i]
                                 : a->operands[i]->type == b->operands[i]->type;
    }
    return alike;
}

static bool match(const weaver *self, const bundle *parts, const ir_node *model) {
    bool matches = true;
    bool differ = false;
    for (int c = 0; matches && c < self->channel_count; c++) {
        const ir_node *part = parts->channels[c];
        matches =
            !part || (are_alike(self, part, model) && (part->op != IR_LOAD || reads_channel(self, part, c)));
        differ |= part && part != model;
    }
    return matches && differ;
}

static ir_node *weave_bundle(weaver *self, const bundle *parts, const ir_node *user, int depth);

/* The operands of each channel's node; or, for phis, what `source` gives each of them. */
static ir_node *weave_operands(weaver *self, const bundle *parts, int index, const ir_node *source,
                               int depth) {
    bundle operands = {{0}};
    for (int c = 0; c < self->channel_count; c++) {
        const ir_node *part = parts->channels[c];
        operands.channels[c] = !part                ? NULL
                               : part->op == IR_PHI ? source->operands[part->index]
                                                    : part->operands[index];
    }
    return weave_bundle(self, &operands, source, depth + 1);
}

static ir_node **with_one_more(weaver *self, ir_node *const *nodes, int *count) {
    ir_node **longer = NEW(self->space, ir_node *, *count + 1);
    for (int i = 0; i < *count; i++) {
        longer[i] = nodes[i];
    }
    (*count)++;
    return longer;
}

/* Every list gets its new place first, since filling one may add more phis. */
static void complete_phi(weaver *self, ir_node *phi, const bundle *parts, ir_node *construct, int depth) {
    phi->target = construct;
    phi->index = construct->phi_count;
    construct->phis = with_one_more(self, construct->phis, &construct->phi_count);
    construct->phis[phi->index] = phi;
    FOR_EACH_JUMP(jump, self->jumps, construct) {
        jump->operands = with_one_more(self, jump->operands, &jump->operand_count);
    }
    if (construct->op == IR_LOOP) {
        construct->operands = with_one_more(self, construct->operands, &construct->operand_count);
        ir_node *first = weave_operands(self, parts, 0, construct, depth);
        construct->operands[phi->index] = first;
    }
    FOR_EACH_JUMP(jump, self->jumps, construct) {
        ir_node *brought = weave_operands(self, parts, 0, jump, depth);
        jump->operands[phi->index] = brought;
    }
}

static void complete_load(weaver *self, ir_node *load, const ir_node *model) {
    int last = model->operand_count - 1;
    for (int i = 0; i < last; i++) {
        load->operands[i] = model->operands[i];
    }
    load->operands[last] = new_node(self, model->operands[last], IR_CONSTANT, 0);
    load->operands[last]->lanes = 1;
    load->operands[last]->number = 0;
    load->steps[last - 1] = 1;
}

static bool is_same_bundle(const bundle *a, const bundle *b) {
    bool same = true;
    for (int c = 0; c < MAX_WOVEN_CHANNELS; c++) {
        same &= a->channels[c] == b->channels[c];
    }
    return same;
}

static ir_node *shuffle_together(weaver *self, const bundle *parts, ir_node *model, const ir_node *user) {
    bool is_one_value = true;
    for (int c = 0; c < self->channel_count; c++) {
        is_one_value &= !parts->channels[c] || parts->channels[c] == model;
    }
    if (is_one_value && (model->op == IR_CONSTANT || model->op == IR_UNDEFINED)) {
        return new_node(self, model, model->op, 0);
    }
    bool is_splat = is_one_value && model->op == IR_SPLAT;
    ir_node *woven =
        new_node(self, model, is_splat ? IR_SPLAT : IR_WEAVE, is_splat ? 1 : self->channel_count);
    for (int c = 0; c < woven->operand_count; c++) {
        woven->operands[c] = is_splat ? model->operands[0] : parts->channels[c] ? parts->channels[c] : model;
    }
    return insert_before(self, user, woven);
}

static ir_node *weave_bundle(weaver *self, const bundle *parts, const ir_node *user, int depth) {
    ir_node *model = last_of(self, parts);
    if (depth > MAX_DEPTH || !match(self, parts, model)) {
        return shuffle_together(self, parts, model, user);
    }
    for (const known_bundle *known = self->known[model->id]; known; known = known->next) {
        if (is_same_bundle(&known->parts, parts)) {
            return known->woven;
        }
    }
    ir_node *woven = new_node(self, model, model->op, model->operand_count);
    known_bundle *added = NEW(self->space, known_bundle, 1);
    *added = (known_bundle){*parts, woven, self->known[model->id]};
    self->known[model->id] = added;
    if (model->op == IR_PHI) {
        complete_phi(self, woven, parts, model->target, depth);
        return woven;
    }
    if (model->op == IR_LOAD) {
        complete_load(self, woven, model);
    }
    for (int i = 0; model->op != IR_LOAD && i < model->operand_count; i++) {
        woven->operands[i] = weave_operands(self, parts, i, model, depth);
    }
    return insert_before(self, model, woven);
}

/* The first channel sets the pattern. One that differs, as alpha often does, is left as it is. */
static void weave_store(weaver *self, ir_node *store) {
    ir_node **components = store->operands + 2;
    bundle parts = {{0}};
    self->channel_count = store->operand_count - 2;
    for (int c = 0; c < self->channel_count; c++) {
        parts.channels[c] = are_alike(self, components[c], components[0]) ? components[c] : NULL;
    }
    if (!parts.channels[0] || !match(self, &parts, components[0])) {
        return;
    }
    ir_node *woven = weave_bundle(self, &parts, store, 0);
    for (int c = 0; c < self->channel_count; c++) {
        components[c] = parts.channels[c] ? woven : components[c];
    }
}

static double count_shuffles(const ir_program *program, const ir_region *region) {
    double count = 0;
    FOR_EACH_NODE(node, region) {
        bool is_strided = node->op == IR_LOAD && node->lanes == program->lanes &&
                          node->operands[1]->lanes == 1 && node->steps[node->operand_count - 2] != 1;
        double inside =
            count_shuffles(program, &node->regions[0]) + count_shuffles(program, &node->regions[1]);
        count += is_strided + (node->op == IR_WEAVE ? node->operand_count : 0) +
                 inside * (node->op == IR_LOOP ? 8 : 1);
    }
    return count;
}

ir_program *weave(workspace *space, ir_program *original) {
    bool has_pixels = false;
    for (int i = 0; i < original->result_count; i++) {
        has_pixels |=
            original->results[i].components >= 2 && original->results[i].components <= MAX_WOVEN_CHANNELS;
    }
    if (!has_pixels || original->lanes == 1) {
        return original;
    }
    ir_program *program = simplify(space, original);
    int count = program->node_count;
    weaver self = {space,
                   program,
                   0,
                   ir_list_jumps(space, program),
                   NEW(space, ir_region *, count),
                   NEW(space, ir_node *, count),
                   NEW(space, known_bundle *, count)};
    find_homes(&self, &program->body);
    FOR_EACH_NODE(node, &program->body) {
        if (node->op == IR_STORE && node->operand_count >= 2 + 2 &&
            node->operand_count <= 2 + MAX_WOVEN_CHANNELS) {
            weave_store(&self, node);
        }
    }
    ir_complete(space, program);
    return count_shuffles(program, &program->body) < count_shuffles(original, &original->body) ? program
                                                                                               : original;
}
