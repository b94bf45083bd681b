/* What grouping needs to know of a node's operands before it has reached them. */
#include "gen/nests/group.h"

Value *kin_of(Value *value)
{
    while (value->kin != value) value = value->kin = value->kin->kin;
    return value;
}

static void relate(Value *a, Value *b)
{
    kin_of(a)->kin = kin_of(b);
}

static void count_users(const Grouping *g)
{
    Nodes operands = {0};
    EACH(node, g->graph->nodes) {
        if ((*node)->kind == NODE_FINAL) continue;
        operands.count = 0;
        node_operands(g->job, *node, &operands);
        for (int i = 0; i < operands.count; i++) {
            bool squared = i == 1 && operands.at[1] == operands.at[0] && (*node)->kind != NODE_UPDATE;
            value_of(g, operands.at[i])->users += !squared;
        }
    }
    EACH(output, g->graph->outputs)
        if (*output) value_of(g, *output)->users++;
}

static void follow_fold(Value *value, const Value *operand)
{
    value->after_fold |= operand->after_fold;
    value->ends_fold |= operand->ends_fold && operand->users == 1;
}

static void survey_view(const Grouping *g, Value *value)
{
    const Node *node = value->node;
    Value *operand = value_of(g, node->args[0]);
    bool uniform = node_varying_axes(node) == 0, in_order = window_is_whole(node->window, node->shape);
    value->flat = uniform || in_order;
    value->on_fill = uniform && operand->node->kind == NODE_CONSTANT && !node->window.lookups.count;
    if (uniform || shape_cells(node->shape) != shape_cells(operand->shape)) return;
    follow_fold(value, operand);
    if (in_order && operand->node->kind == NODE_POINTWISE) relate(value, operand);
}

static void survey_pointwise(const Grouping *g, Value *value)
{
    for (int i = 0; i < MAX_OPERANDS && value->node->args[i]; i++) {
        Value *operand = value_of(g, value->node->args[i]);
        value->flat &= operand->flat;
        follow_fold(value, operand);
        if (operand->node->kind == NODE_POINTWISE) relate(value, operand);
    }
}

static void survey_update(const Grouping *g, Value *value)
{
    const Node *node = value->node;
    const Value *base = value_of(g, node->args[0]);
    bool follows = base->node->kind == NODE_UPDATE;
    value->on_fill =
        base->on_fill && (!follows || base->users == 1) && !node->added && !node->window.lookups.count;
    if (!value->on_fill || !follows) return;
    /* Like pieces share a nest, unless each would rather be the epilogue of its own fold. */
    Value *piece = value_of(g, node->args[1]), *previous = value_of(g, base->node->args[1]);
    if (same_shape(piece->shape, previous->shape) && !piece->after_fold && !previous->after_fold)
        relate(piece, previous);
}

static void survey_timing(const Grouping *g, Value *value, Nodes *operands)
{
    const Node *node = value->node;
    bool simple = node->kind != NODE_FOLD && node->kind != NODE_UPDATE && node->kind != NODE_CARRIED &&
                  node->kind != NODE_FINAL;
    if (!simple || type_is_float(node->type)) return;
    operands->count = 0;
    node_operands(g->job, node, operands);
    const GraphLoop *around = node->kind == NODE_COUNTER ? node->loop->scope : node->scope;
    if (around) PUSH(g->job, *operands, around->counter);
    value->early = true;
    value->from_caller = node->kind == NODE_PARAMETER;
    EACH(operand, *operands) {
        value->early &= value_of(g, *operand)->early;
        value->from_caller |= value_of(g, *operand)->from_caller;
    }
}

void survey_graph(Grouping *g)
{
    g->values = NEW_ARRAY(g->job, Value, g->graph->nodes.count);
    count_users(g);
    Nodes operands = {0};
    EACH(at, g->graph->nodes) {
        const Node *node = *at;
        Value *value = value_of(g, node);
        *value = (Value){node,         node->shape,  node->scope,     value->users,
                         .kin = value, .flat = true, .axes = ALL_AXES};
        if (node->kind == NODE_VIEW) survey_view(g, value);
        if (node->kind == NODE_POINTWISE) survey_pointwise(g, value);
        if (node->kind == NODE_UPDATE) survey_update(g, value);
        if (node->kind == NODE_FOLD) value->after_fold = value->ends_fold = true;
        survey_timing(g, value, &operands);
    }
}
