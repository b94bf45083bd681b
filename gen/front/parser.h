/* What the two halves of the parser share: parse_expressions.c and parse_statements.c. */
#ifndef KILN_GEN_FRONT_PARSER_H
#define KILN_GEN_FRONT_PARSER_H

#include "gen/front/lexer.h"

typedef struct {
    Job *job;
    StackGuard *stack;
    Lexer lexer;
    Token token;
    Names *names;
    int nesting, blocks;
    bool in_function, in_loop;
} Parser;

Place token_place(const Parser *p);
bool looking_at(const Parser *p, const char *symbol);
void advance(Parser *p);
bool take(Parser *p, const char *symbol);
void expect(Parser *p, const char *symbol);
const char *expect_name(Parser *p);
_Noreturn void fail_expecting(const Parser *p, const char *wanted);
/* Counts one more level in `depth`. */
void go_deeper(Parser *p, int *depth);

Expr *new_expr(Parser *p, ExprKind kind, Place place, Expr *first);
Expr *parse_expression(Parser *p);
/* One expression, or several with commas as a tuple. */
Expr *parse_expressions(Parser *p);
/* What stands between `for` and `in`. */
Expr *parse_loop_target(Parser *p);
/* Takes `+=` or one of its kin. */
bool take_augmented(Parser *p, Operator *op);

/* Checks that it can be assigned to, and binds its names. */
void bind_target(Parser *p, const Expr *target);

#endif
