/* Parses expressions by recursive descent, and operators by how tightly they bind. */
#include "gen/front/parser.h"

#include <string.h>

#define OPERATOR_ROW(id, spelling, binding) {spelling, binding},
static const struct {
    const char *spelling;
    int binding;
} operators[] = {OPERATORS(OPERATOR_ROW)};

const char *operator_spelling(Operator op)
{
    return operators[op].spelling;
}

Place token_place(const Parser *p)
{
    return (Place){p->lexer.source, p->token.start};
}

/* Whether the token is `symbol`, but for its last `spare` bytes. */
static bool starts_symbol(const Parser *p, const char *symbol, size_t spare)
{
    const char *text = p->lexer.source->text + p->token.start;
    size_t length = p->token.end - p->token.start - spare;
    return p->token.kind == TOKEN_SYMBOL && text[0] == symbol[0] && strncmp(text, symbol, length) == 0 &&
           !symbol[length];
}

bool looking_at(const Parser *p, const char *symbol)
{
    return starts_symbol(p, symbol, 0);
}

void advance(Parser *p)
{
    p->token = next_token(&p->lexer);
}

bool take(Parser *p, const char *symbol)
{
    bool found = looking_at(p, symbol);
    if (found) advance(p);
    return found;
}

void fail_expecting(const Parser *p, const char *wanted)
{
    static const char *const foreign[] = {"async",   "await",  "class",  "del",      "except",
                                          "finally", "global", "lambda", "nonlocal", "raise",
                                          "try",     "while",  "with",   "yield",    ":="};
    for (int i = 0; i < COUNT_OF(foreign); i++)
        if (looking_at(p, foreign[i])) fail(p->job, token_place(p), "plans have no '%s'", foreign[i]);
    if (looking_at(p, "{")) fail(p->job, token_place(p), "plans have no dictionaries or sets");
    if (p->token.kind == TOKEN_INDENT) fail(p->job, token_place(p), "this line is indented for no reason");
    fail(p->job, token_place(p), "expected %s", wanted);
}

void expect(Parser *p, const char *symbol)
{
    if (!take(p, symbol)) fail_expecting(p, formatted(p->job, "'%s'", symbol));
}

const char *expect_name(Parser *p)
{
    if (p->token.kind != TOKEN_NAME) fail_expecting(p, "a name");
    size_t length = p->token.end - p->token.start;
    char *name = memcpy(allocate(p->job, length + 1, 1), p->lexer.source->text + p->token.start, length);
    advance(p);
    return name;
}

void go_deeper(Parser *p, int *depth)
{
    if ((*depth)++ > MAX_DEPTH)
        fail(p->job, token_place(p), "this nesting is deeper than the limit of %d", MAX_DEPTH);
    guard_stack(p->job, p->stack, token_place(p));
}

static void add_item(Parser *p, Expr *expr, Expr *item)
{
    PUSH(p->job, expr->items, item);
}

Expr *new_expr(Parser *p, ExprKind kind, Place place, Expr *first)
{
    Expr *expr = NEW(p->job, Expr);
    *expr = (Expr){kind, .place = place};
    if (first) add_item(p, expr, first);
    return expr;
}

static Expr *new_literal(Parser *p, Place place, Value value)
{
    Expr *expr = new_expr(p, EXPR_LITERAL, place, NULL);
    expr->literal = value;
    return expr;
}

static bool at_end_of_list(const Parser *p)
{
    static const char *const ends[] = {")", "]", "=", ":", ";", "in"};
    for (int i = 0; i < COUNT_OF(ends); i++)
        if (looking_at(p, ends[i])) return true;
    return p->token.kind <= TOKEN_NEWLINE;
}

/* `first`, or if a comma follows, the tuple that it starts. */
static Expr *parse_rest_of_tuple(Parser *p, Expr *first, Expr *(*parse_item)(Parser *))
{
    if (!looking_at(p, ",")) return first;
    Expr *tuple = new_expr(p, EXPR_TUPLE, first->place, first);
    while (take(p, ",") && !at_end_of_list(p)) add_item(p, tuple, parse_item(p));
    return tuple;
}

static Expr *parse_operators(Parser *p, int binding);

static Expr *parse_maybe_starred(Parser *p, Expr *(*parse_item)(Parser *))
{
    Place place = token_place(p);
    return take(p, "*") ? new_expr(p, EXPR_STARRED, place, parse_item(p)) : parse_item(p);
}

static Expr *parse_item(Parser *p)
{
    return parse_maybe_starred(p, parse_expression);
}

Expr *parse_expressions(Parser *p)
{
    return parse_rest_of_tuple(p, parse_item(p), parse_item);
}

static Expr *parse_arithmetic(Parser *p)
{
    return parse_operators(p, operators[OPERATOR_BIT_OR].binding);
}

static Expr *parse_target_item(Parser *p)
{
    return parse_maybe_starred(p, parse_arithmetic);
}

Expr *parse_loop_target(Parser *p)
{
    Expr *target = parse_rest_of_tuple(p, parse_target_item(p), parse_target_item);
    bind_target(p, target);
    expect(p, "in");
    return target;
}

static Expr *parse_comprehension(Parser *p, ExprKind kind, Expr *element)
{
    Expr *expr = new_expr(p, kind, element->place, element);
    Names *outer = p->names;
    int nesting = p->nesting;
    p->names = expr->names = NEW(p->job, Names);
    while (looking_at(p, "for") || looking_at(p, "if")) {
        go_deeper(p, &p->nesting);
        Place place = token_place(p);
        Expr *clause =
            take(p, "if") || !take(p, "for") ? NULL : new_expr(p, EXPR_CLAUSE, place, parse_loop_target(p));
        Expr *operand = parse_operators(p, 0);
        if (clause) add_item(p, clause, operand);
        add_item(p, expr, clause ? clause : operand);
    }
    p->names = outer;
    p->nesting = nesting;
    return expr;
}

/* What follows an opening bracket. */
static Expr *parse_display(Parser *p, Place place, bool square)
{
    const char *closer = square ? "]" : ")";
    if (take(p, closer)) return new_expr(p, square ? EXPR_LIST : EXPR_TUPLE, place, NULL);
    Expr *first = parse_item(p), *expr = NULL;
    if (looking_at(p, "for")) {
        expr = parse_comprehension(p, square ? EXPR_COMPREHENSION : EXPR_GENERATOR, first);
    } else {
        expr = parse_rest_of_tuple(p, first, parse_item);
        if (square && expr == first) expr = new_expr(p, EXPR_LIST, place, first);
        if (square) expr->kind = EXPR_LIST;
    }
    expect(p, closer);
    return expr;
}

/* Parses bytes [start, end) as one expression. */
static Expr *parse_span(const Parser *outer, size_t start, size_t end)
{
    Parser *p = duplicate(outer->job, outer, 1, sizeof *outer);
    p->lexer = (Lexer){p->job, outer->lexer.source, start, end, .within_line = true};
    advance(p);
    Expr *expr = parse_expressions(p);
    if (p->token.kind != TOKEN_NEWLINE || p->token.start < end)
        fail_expecting(p, "the end of the expression");
    return expr;
}

Expr *parse_lone_expression(Job *job, StackGuard *stack, const Source *source)
{
    return parse_span(&(Parser){job, stack, {job, source}}, 0, source->length);
}

/* Adds the field of an f-string that opens at `start`, and returns where it ends. */
static size_t parse_field(Parser *p, Expr *string, size_t start)
{
    const char *text = p->lexer.source->text;
    size_t end = start + 1, limit = p->token.body_end;
    int brackets = 0;
    for (char quote = 0; end < limit && (brackets || quote || !strchr(":}", text[end])); end++) {
        if (strchr("'\"", text[end]) && (!quote || quote == text[end])) quote = (char)(quote ? 0 : text[end]);
        if (!quote) brackets += !!strchr("([", text[end]) - !!strchr(")]", text[end]);
    }
    const char *close = memchr(text + end, '}', limit - end);
    if (!close) fail(p->job, (Place){p->lexer.source, start}, "this '{' is never closed");
    Expr *field = parse_span(p, start + 1, end);
    if (text[end] == ':')
        field->label = formatted(p->job, "%.*s", (int)(close - text - end - 1), text + end + 1);
    add_item(p, string, field);
    return (size_t)(close - text) + 1;
}

/* Strings side by side are one. */
static Expr *parse_strings(Parser *p)
{
    const char *text = p->lexer.source->text;
    Expr *string = new_expr(p, EXPR_FORMATTED, token_place(p), NULL);
    Text piece = {p->job};
    for (; p->token.kind == TOKEN_STRING; advance(p))
        for (size_t at = p->token.body_start; at < p->token.body_end;) {
            bool brace = p->token.formatted && (text[at] == '{' || text[at] == '}');
            if (!brace || text[at + 1] == text[at]) {
                at = read_character(&p->lexer, at + brace, p->token.raw, &piece);
                continue;
            }
            if (text[at] == '}')
                fail(p->job, (Place){p->lexer.source, at}, "write '}}' for a '}' in an f-string");
            add_item(p, string, new_literal(p, string->place, STRING_VALUE(text_string(&piece))));
            piece = (Text){p->job};
            at = parse_field(p, string, at);
        }
    Expr *last = new_literal(p, string->place, STRING_VALUE(text_string(&piece)));
    add_item(p, string, last);
    return string->items.count == 1 ? last : string;
}

static Expr *parse_atom(Parser *p)
{
    Place place = token_place(p);
    if (p->token.kind == TOKEN_STRING) return parse_strings(p);
    if (p->token.kind == TOKEN_NAME) {
        Expr *expr = new_expr(p, EXPR_NAME, place, NULL);
        expr->name = expect_name(p);
        return expr;
    }
    if (p->token.kind == TOKEN_NUMBER) {
        Expr *expr = new_literal(p, place, p->token.number);
        advance(p);
        return expr;
    }
    if (take(p, "(")) return parse_display(p, place, false);
    if (take(p, "[")) return parse_display(p, place, true);
    if (take(p, "None")) return new_literal(p, place, NONE_VALUE);
    if (take(p, "True")) return new_literal(p, place, BOOL_VALUE(true));
    if (take(p, "False")) return new_literal(p, place, BOOL_VALUE(false));
    if (take(p, "...")) return new_literal(p, place, (Value){VALUE_ELLIPSIS});
    fail_expecting(p, "an expression");
}

static Expr *parse_slice_bound(Parser *p)
{
    bool absent = looking_at(p, ":") || looking_at(p, ",") || looking_at(p, "]");
    return absent ? new_literal(p, token_place(p), NONE_VALUE) : parse_expression(p);
}

static Expr *parse_index(Parser *p)
{
    Place place = token_place(p);
    Expr *start = looking_at(p, ":") ? parse_slice_bound(p) : parse_item(p);
    if (!take(p, ":")) return start;
    Expr *slice = new_expr(p, EXPR_SLICE, place, start);
    add_item(p, slice, parse_slice_bound(p));
    add_item(p, slice, take(p, ":") ? parse_slice_bound(p) : new_literal(p, place, NONE_VALUE));
    return slice;
}

static Expr *parse_indices(Parser *p)
{
    Expr *index = parse_index(p);
    if (looking_at(p, ",") || index->kind == EXPR_STARRED) {
        index = new_expr(p, EXPR_TUPLE, index->place, index);
        while (take(p, ",") && !looking_at(p, "]")) add_item(p, index, parse_index(p));
    }
    expect(p, "]");
    return index;
}

static void parse_arguments(Parser *p, Expr *call)
{
    for (bool named = false; !looking_at(p, ")");) {
        Expr *argument = parse_item(p);
        if (argument->kind == EXPR_NAME && take(p, "=")) {
            const char *keyword = argument->name;
            argument = parse_expression(p);
            argument->label = keyword;
            named = true;
        } else if (named) {
            fail(p->job, argument->place, "an argument without a name cannot follow one with a name");
        } else if (looking_at(p, "for")) {
            argument = parse_comprehension(p, EXPR_GENERATOR, argument);
        }
        add_item(p, call, argument);
        if (!take(p, ",")) break;
    }
    expect(p, ")");
}

static Expr *parse_postfix(Parser *p)
{
    Expr *expr = parse_atom(p);
    int nesting = p->nesting;
    for (int links = 0;; links++) {
        Place place = token_place(p);
        if (links > 1) go_deeper(p, &p->nesting);
        if (take(p, ".")) {
            expr = new_expr(p, EXPR_ATTRIBUTE, token_place(p), expr);
            expr->name = expect_name(p);
        } else if (take(p, "[")) {
            expr = new_expr(p, EXPR_SUBSCRIPT, place, expr);
            add_item(p, expr, parse_indices(p));
        } else if (take(p, "(")) {
            expr = new_expr(p, EXPR_CALL, expr->place, expr);
            parse_arguments(p, expr);
        } else {
            p->nesting = nesting;
            return expr;
        }
    }
}

static Expr *parse_prefix(Parser *p, int binding)
{
    static const Operator prefixes[] = {OPERATOR_SUB, OPERATOR_ADD, OPERATOR_INVERT, OPERATOR_NOT};
    for (int i = 0; i < COUNT_OF(prefixes); i++) {
        Operator op = prefixes[i];
        Place place = token_place(p);
        if ((op == OPERATOR_NOT && binding > operators[op].binding) || !take(p, operators[op].spelling))
            continue;
        Expr *operand = parse_operators(p, operators[op == OPERATOR_NOT ? op : OPERATOR_INVERT].binding);
        Expr *expr = new_expr(p, EXPR_UNARY, place, operand);
        expr->op = op;
        return expr;
    }
    return parse_postfix(p);
}

static bool find_infix(const Parser *p, size_t spare, Operator *op)
{
    for (int i = 0; p->token.kind == TOKEN_SYMBOL && i < COUNT_OF(operators); i++)
        if (i != OPERATOR_INVERT && starts_symbol(p, operators[i].spelling, spare)) {
            *op = i == OPERATOR_NOT ? OPERATOR_NOT_IN : (Operator)i;
            return true;
        }
    return false;
}

bool take_augmented(Parser *p, Operator *op)
{
    bool found =
        find_infix(p, 1, op) && *op >= OPERATOR_BIT_OR && p->lexer.source->text[p->token.end - 1] == '=';
    if (found) advance(p);
    return found;
}

/* An expression of the operators that bind at least as tightly as `binding`. */
static Expr *parse_operators(Parser *p, int binding)
{
    go_deeper(p, &p->nesting);
    Expr *left = parse_prefix(p, binding), *run = NULL;
    for (Operator op = OPERATOR_OR; find_infix(p, 0, &op) && operators[op].binding >= binding;) {
        size_t at = p->token.start;
        advance(p);
        if (op == OPERATOR_NOT_IN) expect(p, "in");
        if (op == OPERATOR_IS && take(p, "not")) op = OPERATOR_IS_NOT;
        ExprKind kind = op <= OPERATOR_AND  ? EXPR_LOGIC
                        : op <= OPERATOR_NE ? EXPR_COMPARISON
                                            : EXPR_ARITHMETIC;
        if (!run || run->kind != kind) left = run = new_expr(p, kind, left->place, left);
        Expr *right = parse_operators(p, operators[op].binding + (op != OPERATOR_POW));
        right->joined_by = op;
        right->joined_at = at;
        add_item(p, run, right);
    }
    p->nesting--;
    return left;
}

Expr *parse_expression(Parser *p)
{
    Expr *expr = parse_operators(p, 0);
    if (!take(p, "if")) return expr;
    go_deeper(p, &p->nesting);
    expr = new_expr(p, EXPR_CONDITIONAL, expr->place, expr);
    add_item(p, expr, parse_operators(p, 0));
    expect(p, "else");
    add_item(p, expr, parse_expression(p));
    p->nesting--;
    return expr;
}
