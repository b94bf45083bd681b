/* The syntax tree of a plan. Long runs (a + b + c, elif) are lists, so its depth is that of the nesting. */
#ifndef KILN_GEN_FRONT_SYNTAX_H
#define KILN_GEN_FRONT_SYNTAX_H

#include "gen/front/value.h"

/* Name, spelling, how tightly it binds. */
#define OPERATORS(X) \
    X(OR, "or", 1) \
    X(AND, "and", 2) \
    X(NOT, "not", 3) \
    X(IS, "is", 4) \
    X(IS_NOT, "is not", 4) \
    X(IN, "in", 4) \
    X(NOT_IN, "not in", 4) \
    X(LT, "<", 4) \
    X(LE, "<=", 4) \
    X(GT, ">", 4) \
    X(GE, ">=", 4) \
    X(EQ, "==", 4) \
    X(NE, "!=", 4) \
    X(BIT_OR, "|", 5) \
    X(BIT_XOR, "^", 6) \
    X(BIT_AND, "&", 7) \
    X(SHIFT_LEFT, "<<", 8) \
    X(SHIFT_RIGHT, ">>", 8) \
    X(ADD, "+", 9) \
    X(SUB, "-", 9) \
    X(MUL, "*", 10) \
    X(DIV, "/", 10) \
    X(FLOOR_DIV, "//", 10) \
    X(MOD, "%", 10) \
    X(MATMUL, "@", 10) \
    X(INVERT, "~", 11) \
    X(POW, "**", 12)

#define OPERATOR_ENUMERATOR(id, spelling, binding) OPERATOR_##id,
typedef enum { OPERATORS(OPERATOR_ENUMERATOR) } Operator;

const char *operator_spelling(Operator op);

static inline bool is_comparison(Operator op)
{
    return op >= OPERATOR_LT && op <= OPERATOR_NE;
}

typedef struct Expr Expr;
typedef struct Statement Statement;
typedef LIST(Expr *) Exprs;
typedef LIST(Statement *) Statements;

/* The variables of a module, function or comprehension. */
typedef struct {
    Map slots;          /* from a name to an int */
    LIST(int) bindings; /* the slot of each assignment, in the order of the text */
} Names;

typedef enum {
    EXPR_LITERAL,
    EXPR_NAME,
    EXPR_IMPORTED,      /* the library's `name` */
    EXPR_FORMATTED,     /* an f-string of `items`, each with its format as `label` */
    EXPR_TUPLE,         /* of `items` */
    EXPR_LIST,          /* of `items` */
    EXPR_SLICE,         /* items[0]:items[1]:items[2] */
    EXPR_STARRED,       /* *items[0] */
    EXPR_UNARY,         /* `op` items[0] */
    EXPR_ARITHMETIC,    /* `items` from left to right, each after the first `joined_by` an operator */
    EXPR_COMPARISON,    /* the same for a < b < c */
    EXPR_LOGIC,         /* the same for `and` and `or` */
    EXPR_CONDITIONAL,   /* items[0] if items[1] else items[2] */
    EXPR_ATTRIBUTE,     /* items[0].name */
    EXPR_SUBSCRIPT,     /* items[0][items[1]] */
    EXPR_CALL,          /* items[0](items[1], ...), with keywords as `label`s */
    EXPR_COMPREHENSION, /* [items[0] items[1] ...], in which the others are clauses and conditions */
    EXPR_GENERATOR,     /* the same in round brackets */
    EXPR_CLAUSE,        /* for items[0] in items[1] */
} ExprKind;

struct Expr {
    ExprKind kind;
    Operator op, joined_by;
    Place place;
    size_t joined_at;
    const char *label;
    Exprs items;
    union {
        Value literal;
        const char *name;
        Names *names;
    };
};

typedef struct {
    const char *name;
    bool optional, variadic, keyword_only;
    Expr *annotation, *fallback;
} Parameter;

typedef LIST(Parameter) Parameters;

typedef struct {
    const char *name, *doc;
    Parameters parameters; /* which have the first slots */
    Expr *result;
    Exprs decorators;
    Names names;
    Statements body;
} Definition;

typedef struct {
    Expr *condition; /* NULL for `else` */
    Statements body;
} Branch;

typedef enum {
    STATEMENT_ASSIGN,  /* each of `targets`, if any, = `value` */
    STATEMENT_AUGMENT, /* targets[0] `op`= `value` */
    STATEMENT_DEF,
    STATEMENT_RETURN,
    STATEMENT_IF,
    STATEMENT_FOR, /* for targets[0] in `value` */
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
    STATEMENT_ASSERT, /* assert `value`, `message` */
} StatementKind;

struct Statement {
    StatementKind kind;
    Operator op;
    Place place;
    Exprs targets;
    Expr *value, *message;
    Definition *definition;
    LIST(Branch) branches;
    Statements body;
    LIST(int) rebound; /* the slots that a `for` assigns, each once */
};

/* A plan as plain text, if it is within the limit. */
const Source *clean_source(Job *job, const Source *source);

/* The statements in bytes [start, end) of a clean source, as a definition without parameters. */
Definition *parse_module(Job *job, StackGuard *stack, const Source *source, size_t start, size_t end);
Expr *parse_lone_expression(Job *job, StackGuard *stack, const Source *source);

/* The name's slot, or -1. */
int slot_of(const Names *names, const char *name);

#endif
