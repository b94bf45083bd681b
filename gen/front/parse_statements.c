/* Parses statements, and gives each variable its slot. An import becomes an assignment from the library. */
#include "gen/front/parser.h"

#include <stdlib.h>
#include <string.h>

int slot_of(const Names *names, const char *name)
{
    const int *slot = map_find_string(&names->slots, name);
    return slot ? *slot : -1;
}

static void bind_name(Parser *p, const char *name)
{
    int next = (int)p->names->slots.count;
    void **slot = map_string_slot(p->job, &p->names->slots, name);
    if (!*slot) *slot = CLONE(p->job, &next, 1);
    PUSH(p->job, p->names->bindings, *(int *)*slot);
}

void bind_target(Parser *p, const Expr *target)
{
    if (target->kind == EXPR_NAME) {
        bind_name(p, target->name);
    } else if (target->kind == EXPR_TUPLE || target->kind == EXPR_LIST) {
        int stars = 0;
        EACH(item, target->items) {
            bool starred = (*item)->kind == EXPR_STARRED;
            if (starred && stars++) fail(p->job, (*item)->place, "only one target can have a star");
            bind_target(p, starred ? (*item)->items.at[0] : *item);
        }
    } else if (target->kind != EXPR_SUBSCRIPT) {
        fail(p->job, target->place, "only a name, an index or a tuple of those can be assigned to");
    }
}

static Statement *add_statement(Parser *p, Statements *block, StatementKind kind, Place place)
{
    Statement *statement = NEW(p->job, Statement);
    *statement = (Statement){kind, .place = place};
    PUSH(p->job, *block, statement);
    return statement;
}

static void add_target(Parser *p, Statement *statement, Expr *target)
{
    bind_target(p, target);
    PUSH(p->job, statement->targets, target);
}

static void parse_assignment(Parser *p, Statements *block)
{
    Statement *statement = add_statement(p, block, STATEMENT_ASSIGN, token_place(p));
    Expr *expr = parse_expressions(p);
    Place place = token_place(p);
    if (take_augmented(p, &statement->op)) {
        if (expr->kind == EXPR_TUPLE || expr->kind == EXPR_LIST)
            fail(p->job, place, "'%s=' takes one target", operator_spelling(statement->op));
        statement->kind = STATEMENT_AUGMENT;
        statement->place = place;
        add_target(p, statement, expr);
        statement->value = parse_expressions(p);
        return;
    }
    if (expr->kind == EXPR_NAME && take(p, ":")) {
        parse_expression(p); /* Python ignores a variable's annotation too */
        if (!looking_at(p, "=")) fail_expecting(p, "'='");
    }
    for (; take(p, "="); expr = parse_expressions(p)) add_target(p, statement, expr);
    statement->value = expr;
    if (expr->kind == EXPR_GENERATOR && statement->targets.count &&
        statement->targets.at[0]->kind == EXPR_NAME)
        fail(p->job, expr->place, "a generator cannot be kept for later: use square brackets");
}

/* Parses a module's name, and returns what starts the library names of its members. */
static const char *parse_module_name(Parser *p, const char **first_part)
{
    static const char *const modules[][2] = {{"numpy", "np."},  {"numpy.linalg", "np.linalg."},
                                             {"kiln", ""},      {"scipy.special", "np."},
                                             {"math", "math."}, {"__future__", NULL}};
    Place place = token_place(p);
    Text name = {p->job};
    put(&name, "%s", *first_part = expect_name(p));
    while (take(p, ".")) put(&name, ".%s", expect_name(p));
    for (int i = 0; i < COUNT_OF(modules); i++)
        if (strcmp(name.bytes, modules[i][0]) == 0) return modules[i][1];
    fail(p->job, place, "a plan can import numpy, math and kiln, but not %s", name.bytes);
}

static void add_import(Parser *p, Statements *block, const char *name, Expr *value)
{
    Statement *statement = add_statement(p, block, STATEMENT_ASSIGN, value->place);
    Expr *target = new_expr(p, EXPR_NAME, value->place, NULL);
    target->name = name;
    add_target(p, statement, target);
    statement->value = value;
}

static void parse_import(Parser *p, Statements *block)
{
    do {
        Expr *module = new_expr(p, EXPR_LITERAL, token_place(p), NULL);
        const char *name = NULL, *prefix = parse_module_name(p, &name);
        if (take(p, "as"))
            name = expect_name(p);
        else if (strcmp(name, "numpy") == 0)
            prefix = "np.";
        module->literal = (Value){VALUE_MODULE, .string = prefix};
        if (prefix) add_import(p, block, name, module);
    } while (take(p, ","));
}

static void parse_from(Parser *p, Statements *block)
{
    const char *module = NULL, *prefix = parse_module_name(p, &module);
    expect(p, "import");
    /* Those two modules' names are there already. */
    if (prefix && (!*prefix || strcmp(prefix, "np.") == 0) && take(p, "*")) return;
    bool bracketed = take(p, "(");
    do {
        Expr *member = new_expr(p, EXPR_IMPORTED, token_place(p), NULL);
        const char *name = expect_name(p);
        member->name = formatted(p->job, "%s%s", prefix ? prefix : "", name);
        if (take(p, "as")) name = expect_name(p);
        if (prefix) add_import(p, block, name, member);
    } while (take(p, ",") && !looking_at(p, ")"));
    if (bracketed) expect(p, ")");
}

static void parse_simple_statement(Parser *p, Statements *block)
{
    Place place = token_place(p);
    if (take(p, "return")) {
        if (!p->in_function) fail(p->job, place, "'return' is outside any function");
        Statement *statement = add_statement(p, block, STATEMENT_RETURN, place);
        if (p->token.kind != TOKEN_NEWLINE && !looking_at(p, ";")) statement->value = parse_expressions(p);
    } else if (looking_at(p, "break") || looking_at(p, "continue")) {
        if (!p->in_loop) fail(p->job, place, "this is outside any loop");
        add_statement(p, block, looking_at(p, "break") ? STATEMENT_BREAK : STATEMENT_CONTINUE, place);
        advance(p);
    } else if (take(p, "assert")) {
        Statement *statement = add_statement(p, block, STATEMENT_ASSERT, place);
        statement->value = parse_expression(p);
        if (take(p, ",")) statement->message = parse_expression(p);
    } else if (take(p, "import")) {
        parse_import(p, block);
    } else if (take(p, "from")) {
        parse_from(p, block);
    } else if (!take(p, "pass")) {
        parse_assignment(p, block);
    }
}

static void expect_newline(Parser *p)
{
    if (p->token.kind != TOKEN_NEWLINE) fail_expecting(p, "the end of the line");
    advance(p);
}

static void parse_line(Parser *p, Statements *block)
{
    do {
        parse_simple_statement(p, block);
    } while (take(p, ";") && p->token.kind != TOKEN_NEWLINE);
    expect_newline(p);
}

static void parse_statement(Parser *p, Statements *block);

static Statements parse_block(Parser *p)
{
    Statements block = {0};
    expect(p, ":");
    if (p->token.kind != TOKEN_NEWLINE) {
        parse_line(p, &block);
        return block;
    }
    advance(p);
    if (p->token.kind != TOKEN_INDENT) fail_expecting(p, "an indented block");
    go_deeper(p, &p->blocks);
    for (advance(p); p->token.kind != TOKEN_DEDENT;) parse_statement(p, &block);
    advance(p);
    p->blocks--;
    return block;
}

static void parse_if(Parser *p, Statement *statement)
{
    for (bool more = true, last = false; more;) {
        Branch branch = {last ? NULL : parse_expression(p)};
        branch.body = parse_block(p);
        PUSH(p->job, statement->branches, branch);
        more = !last && (take(p, "elif") || (last = take(p, "else")));
    }
}

static int compare_slots(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void parse_for(Parser *p, Statement *statement)
{
    int first = p->names->bindings.count;
    Expr *target = parse_loop_target(p);
    PUSH(p->job, statement->targets, target);
    statement->value = parse_expressions(p);
    bool in_loop = p->in_loop;
    p->in_loop = true;
    statement->body = parse_block(p);
    p->in_loop = in_loop;
    if (looking_at(p, "else")) fail(p->job, token_place(p), "plans have no 'else' after a loop");

    int count = p->names->bindings.count - first;
    if (!count) return;
    int *slots = statement->rebound.at = CLONE(p->job, p->names->bindings.at + first, count);
    qsort(slots, (size_t)count, sizeof *slots, compare_slots);
    for (int i = 0; i < count; i++)
        if (i == 0 || slots[i] != LAST(statement->rebound)) slots[statement->rebound.count++] = slots[i];
}

static void parse_parameters(Parser *p, Parameters *parameters)
{
    expect(p, "(");
    for (bool starred = false, defaults = false; !looking_at(p, ")");) {
        Parameter parameter = {.keyword_only = starred, .variadic = !starred && take(p, "*")};
        starred |= parameter.variadic;
        if (parameter.variadic && take(p, ",")) continue;
        Place place = token_place(p);
        parameter.name = expect_name(p);
        if (slot_of(p->names, parameter.name) >= 0)
            fail(p->job, place, "there are two parameters called '%s'", parameter.name);
        bind_name(p, parameter.name);
        if (take(p, ":")) parameter.annotation = parse_expression(p);
        parameter.optional = !parameter.variadic && take(p, "=");
        if (parameter.optional) parameter.fallback = parse_expression(p);
        if (defaults && !starred && !parameter.optional)
            fail(p->job, place, "'%s' needs a default, since the parameter before it has one",
                 parameter.name);
        defaults |= parameter.optional;
        PUSH(p->job, *parameters, parameter);
        if (!take(p, ",")) break;
    }
    expect(p, ")");
}

static void parse_def(Parser *p, Statement *statement)
{
    Definition *definition = statement->definition = NEW(p->job, Definition);
    while (take(p, "@")) {
        Expr *decorator = parse_expression(p);
        PUSH(p->job, definition->decorators, decorator);
        expect_newline(p);
    }
    expect(p, "def");
    statement->place = token_place(p);
    definition->name = expect_name(p);
    bind_name(p, definition->name);

    Names *names = p->names;
    bool in_function = p->in_function, in_loop = p->in_loop;
    p->names = &definition->names;
    p->in_function = true;
    p->in_loop = false;
    parse_parameters(p, &definition->parameters);
    if (take(p, "->")) definition->result = parse_expression(p);
    definition->body = parse_block(p);
    p->names = names;
    p->in_function = in_function;
    p->in_loop = in_loop;

    const Statement *first = definition->body.count ? definition->body.at[0] : NULL;
    if (first && first->kind == STATEMENT_ASSIGN && !first->targets.count &&
        first->value->kind == EXPR_LITERAL && first->value->literal.kind == VALUE_STRING)
        definition->doc = first->value->literal.string;
}

static void parse_statement(Parser *p, Statements *block)
{
    Place place = token_place(p);
    if (take(p, "if"))
        parse_if(p, add_statement(p, block, STATEMENT_IF, place));
    else if (take(p, "for"))
        parse_for(p, add_statement(p, block, STATEMENT_FOR, place));
    else if (looking_at(p, "def") || looking_at(p, "@"))
        parse_def(p, add_statement(p, block, STATEMENT_DEF, place));
    else
        parse_line(p, block);
}

Definition *parse_module(Job *job, StackGuard *stack, const Source *source, size_t start, size_t end)
{
    Definition *module = NEW(job, Definition);
    Parser p = {job, stack, {job, source, start, end}, .names = &module->names};
    for (advance(&p); p.token.kind != TOKEN_END;) parse_statement(&p, &module->body);
    return module;
}
