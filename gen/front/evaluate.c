/* Runs the plan by walking its tree. Python's own values are computed on the spot; operations on arrays add
 * nodes to the graph of the kernel being traced. */
#include "gen/front/evaluate.h"

#include "gen/front/array.h"
#include "gen/front/library.h"
#include "gen/front/loops.h"
#include "gen/front/python.h"

static void stand_at(Evaluator *ev, Place place)
{
    if (!ev->at.scope->in_prelude) ev->at.place = place;
}

Scope *new_scope(Evaluator *ev, const Names *names, Scope *outer)
{
    Scope *scope = NEW(ev->job, Scope);
    *scope = (Scope){names, NEW_ARRAY(ev->job, Value, names->slots.count), outer, outer && outer->in_prelude};
    return scope;
}

static Value look_up(Evaluator *ev, const char *name)
{
    for (const Scope *scope = ev->at.scope; scope && scope->names; scope = scope->outer) {
        int slot = slot_of(scope->names, name);
        if (slot < 0) continue;
        Value value = read_variable(ev, scope->slots[slot], name);
        if (value.kind != VALUE_UNSET) return value;
        if (scope->outer) refuse(ev, "'%s' is used before it is assigned", name);
    }
    return library_value(ev, name);
}

static Values evaluate_items(Evaluator *ev, Exprs exprs)
{
    Values values = {NEW_ARRAY(ev->job, Value, exprs.count), 0, exprs.count};
    EACH(expr, exprs) {
        bool starred = (*expr)->kind == EXPR_STARRED;
        Value value = eval(ev, starred ? (*expr)->items.at[0] : *expr);
        if (starred)
            extend(ev, &values, items_of(ev, value));
        else
            PUSH(ev->job, values, value);
    }
    return values;
}

/* A run of operators of one kind, from left to right. */
static Value evaluate_run(Evaluator *ev, const Expr *run)
{
    Value left = eval(ev, run->items.at[0]), result = left;
    for (int i = 1; i < run->items.count; i++) {
        const Expr *operand = run->items.at[i];
        Place place = {run->place.source, operand->joined_at};
        stand_at(ev, place);
        if (run->kind == EXPR_LOGIC) {
            if (to_bool(ev, result) == (operand->joined_by == OPERATOR_AND)) result = eval(ev, operand);
            continue;
        }
        if (run->kind == EXPR_COMPARISON && i > 1 && !to_bool(ev, result)) break;
        Value right = eval(ev, operand);
        stand_at(ev, place);
        result = binary(ev, operand->joined_by, left, right);
        left = run->kind == EXPR_COMPARISON ? right : result;
    }
    return result;
}

static Value with_field(Evaluator *ev, Value string, Value field, const void *format)
{
    if (differs_by_pass(string) || differs_by_pass(field))
        return for_each_pass(ev, with_field, string, field, format);
    Text text = {ev->job};
    put_value(ev, &text, string, NULL);
    put_value(ev, &text, field, format);
    return STRING_VALUE(text_string(&text));
}

APART static Value evaluate_string(Evaluator *ev, const Expr *expr)
{
    Value string = STRING_VALUE("");
    EACH(field, expr->items) string = with_field(ev, string, eval(ev, *field), (*field)->label);
    return string;
}

/* Runs the clauses of a comprehension from the one at `position`. */
static void collect(Evaluator *ev, const Expr *expr, int position, Values *results)
{
    if (position == expr->items.count) {
        Value element = eval(ev, expr->items.at[0]);
        PUSH(ev->job, *results, element);
        return;
    }
    const Expr *clause = expr->items.at[position];
    if (clause->kind != EXPR_CLAUSE) {
        if (to_bool(ev, eval(ev, clause))) collect(ev, expr, position + 1, results);
        return;
    }
    Value iterable = iterate(ev, eval(ev, clause->items.at[1]));
    Scope *outer = ev->at.scope;
    if (position == 1) ev->at.scope = new_scope(ev, expr->names, outer);
    for (int64_t i = 0; i < known_number(ev, length_of(ev, iterable)).integer; i++) {
        spend_step(ev);
        assign(ev, clause->items.at[0], item_at(ev, iterable, INT_VALUE(i)));
        collect(ev, expr, position + 1, results);
    }
    ev->at.scope = outer;
}

APART static Value evaluate_comprehension(Evaluator *ev, const Expr *expr)
{
    Value list = new_sequence(ev, VALUE_LIST, (Values){0});
    collect(ev, expr, 1, &list.sequence->items);
    if (expr->kind == EXPR_COMPREHENSION) return list;
    return new_iterator(ev, (Iterator){{CLONE(ev->job, &list, 1), 1}});
}

APART static Value evaluate_call(Evaluator *ev, const Expr *expr)
{
    Value callee = eval(ev, expr->items.at[0]);
    LIST(Passed) arguments = {NEW_ARRAY(ev->job, Passed, expr->items.count - 1), 0, expr->items.count - 1};
    for (int i = 1; i < expr->items.count; i++) {
        const Expr *argument = expr->items.at[i];
        bool starred = argument->kind == EXPR_STARRED;
        Value value = eval(ev, starred ? argument->items.at[0] : argument);
        Values values = starred ? items_of(ev, value) : (Values){&value, 1};
        EACH(item, values) PUSH(ev->job, arguments, (Passed){argument->label, *item});
    }
    stand_at(ev, expr->place);
    return call_value(ev, callee, arguments.at, arguments.count);
}

/* An operand, after which errors are again the whole expression's. */
static Value evaluate_operand(Evaluator *ev, const Expr *expr, int position)
{
    Value value = eval(ev, expr->items.at[position]);
    stand_at(ev, expr->place);
    return value;
}

Value eval(Evaluator *ev, const Expr *expr)
{
    stand_at(ev, expr->place);
    guard_stack(ev->job, &ev->stack, ev->at.place);
    spend_effort(ev, 1);
    switch (expr->kind) {
    case EXPR_LITERAL: return expr->literal;
    case EXPR_NAME: return look_up(ev, expr->name);
    case EXPR_IMPORTED: return library_value(ev, expr->name);
    case EXPR_FORMATTED: return evaluate_string(ev, expr);
    case EXPR_TUPLE: return new_sequence(ev, VALUE_TUPLE, evaluate_items(ev, expr->items));
    case EXPR_LIST: return new_sequence(ev, VALUE_LIST, evaluate_items(ev, expr->items));
    case EXPR_SLICE: return new_sequence(ev, VALUE_SLICE, evaluate_items(ev, expr->items));
    case EXPR_UNARY: return unary(ev, expr->op, evaluate_operand(ev, expr, 0));
    case EXPR_ARITHMETIC:
    case EXPR_COMPARISON:
    case EXPR_LOGIC: return evaluate_run(ev, expr);
    case EXPR_CONDITIONAL:
        return eval(ev, expr->items.at[to_bool(ev, evaluate_operand(ev, expr, 1)) ? 0 : 2]);
    case EXPR_ATTRIBUTE: return attribute(ev, evaluate_operand(ev, expr, 0), expr->name);
    case EXPR_SUBSCRIPT: {
        Value object = evaluate_operand(ev, expr, 0);
        return subscript(ev, object, evaluate_operand(ev, expr, 1));
    }
    case EXPR_CALL: return evaluate_call(ev, expr);
    case EXPR_COMPREHENSION:
    case EXPR_GENERATOR: return evaluate_comprehension(ev, expr);
    case EXPR_STARRED:
    case EXPR_CLAUSE: break;
    }
    refuse(ev, "a star belongs in a tuple, a list or a call");
}

static void unpack(Evaluator *ev, Exprs targets, Values items)
{
    int star = 0, spare = items.count - targets.count;
    while (star < targets.count && targets.at[star]->kind != EXPR_STARRED) star++;
    if (star < targets.count ? spare < -1 : spare != 0)
        refuse(ev, "%d values cannot be assigned to %d targets", items.count, targets.count);
    for (int i = 0; i < targets.count; i++) {
        if (i == star)
            assign(ev, targets.at[i]->items.at[0],
                   new_sequence(ev, VALUE_LIST, (Values){items.at + i, spare + 1}));
        else
            assign(ev, targets.at[i], items.at[i < star ? i : i + spare]);
    }
}

static void set_variable(Evaluator *ev, const char *name, Value value)
{
    Scope *scope = ev->at.scope;
    if (!scope->outer && !ev->at.open_for) value = overridden(ev, name, value);
    scope->slots[slot_of(scope->names, name)] = value;
}

void assign(Evaluator *ev, const Expr *target, Value value)
{
    stand_at(ev, target->place);
    if (target->kind == EXPR_NAME) {
        set_variable(ev, target->name, value);
    } else if (target->kind == EXPR_SUBSCRIPT) {
        Value object = evaluate_operand(ev, target, 0);
        assign_subscript(ev, object, evaluate_operand(ev, target, 1), value);
    } else {
        unpack(ev, target->items, items_of(ev, value));
    }
}

APART static void run_augmented(Evaluator *ev, const Statement *statement)
{
    const Expr *target = statement->targets.at[0];
    bool named = target->kind == EXPR_NAME;
    Value object = named ? NONE_VALUE : evaluate_operand(ev, target, 0);
    Value index = named ? NONE_VALUE : evaluate_operand(ev, target, 1);
    Value old = named ? eval(ev, target) : subscript(ev, object, index);
    Value operand = eval(ev, statement->value);
    stand_at(ev, statement->place);
    Value result = augment(ev, statement->op, old, operand);
    bool through_view = object.kind == VALUE_ARRAY && old.array->storage == object.array->storage;
    if (named)
        assign(ev, target, result);
    else if (!through_view)
        assign_subscript(ev, object, index, result);
}

APART static void run_def(Evaluator *ev, const Definition *definition)
{
    Parameters parameters = definition->parameters;
    Value *defaults = NEW_ARRAY(ev->job, Value, parameters.count);
    Place place = ev->at.place;
    Values decorators = evaluate_items(ev, definition->decorators);
    for (int i = 0; i < parameters.count; i++)
        if (parameters.at[i].fallback) defaults[i] = eval(ev, parameters.at[i].fallback);
    Function *function = NEW(ev->job, Function);
    Value value = {VALUE_FUNCTION, .function = function};
    *function = (Function){definition->name, parameters, NULL, definition, defaults, ev->at.scope};
    stand_at(ev, place);
    if (!ev->at.scope->in_prelude) consider_kernel(ev, function);
    for (int i = decorators.count - 1; i >= 0; i--) {
        stand_at(ev, definition->decorators.at[i]->place);
        value = call_value(ev, decorators.at[i], &(Passed){NULL, value}, 1);
        if (function->kernel && (value.kind != VALUE_FUNCTION || value.function != function))
            refuse(ev, "a decorator cannot replace a kernel: call the wrapper from inside the kernel");
    }
    ev->at.scope->slots[slot_of(ev->at.scope->names, definition->name)] = value;
}

APART static void run_assert(Evaluator *ev, const Statement *statement)
{
    if (to_bool(ev, eval(ev, statement->value))) return;
    Text message = {ev->job};
    if (!ev->at.scope->in_prelude) put(&message, "assertion failed%s", statement->message ? ": " : "");
    if (statement->message) put_value(ev, &message, eval(ev, statement->message), NULL);
    stand_at(ev, statement->place);
    refuse(ev, "%s", text_string(&message));
}

static Flow run_statement(Evaluator *ev, const Statement *statement)
{
    stand_at(ev, statement->place);
    switch (statement->kind) {
    case STATEMENT_ASSIGN: {
        Value value = eval(ev, statement->value);
        EACH(target, statement->targets) assign(ev, *target, value);
        break;
    }
    case STATEMENT_AUGMENT: run_augmented(ev, statement); break;
    case STATEMENT_DEF: run_def(ev, statement->definition); break;
    case STATEMENT_ASSERT: run_assert(ev, statement); break;
    case STATEMENT_RETURN:
        ev->at.scope->returned = statement->value ? eval(ev, statement->value) : NONE_VALUE;
        stand_at(ev, statement->place);
        return FLOW_RETURN;
    case STATEMENT_IF:
        EACH(branch, statement->branches)
            if (!branch->condition || to_bool(ev, eval(ev, branch->condition)))
                return run_block(ev, branch->body);
        break;
    case STATEMENT_FOR: return run_for(ev, statement);
    case STATEMENT_BREAK: return FLOW_BREAK;
    case STATEMENT_CONTINUE: return FLOW_CONTINUE;
    }
    return FLOW_ON;
}

Flow run_block(Evaluator *ev, Statements block)
{
    Flow flow = FLOW_ON;
    for (int i = 0; i < block.count && flow == FLOW_ON; i++) flow = run_statement(ev, block.at[i]);
    return flow;
}
