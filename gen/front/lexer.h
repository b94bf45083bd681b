/* Python's tokens, one at a time. */
#ifndef KILN_GEN_FRONT_LEXER_H
#define KILN_GEN_FRONT_LEXER_H

#include "gen/front/syntax.h"

typedef enum {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_NAME,
    TOKEN_SYMBOL, /* punctuation or a keyword */
    TOKEN_NUMBER,
    TOKEN_STRING,
} TokenKind;

typedef struct {
    TokenKind kind;
    size_t start, end;
    Value number;
    size_t body_start, body_end; /* of a string, between its quotes */
    bool raw, formatted;
} Token;

/* With tabs of 8 columns and of 1. Python accepts only indentation that means the same in both. */
typedef struct {
    int wide, narrow;
} Indent;

typedef struct {
    Job *job;
    const Source *source;
    size_t at, end;
    LIST(Indent) indents;
    LIST(size_t) brackets; /* where the open ones are */
    int dedents;           /* still to be given */
    bool within_line;
} Lexer;

Token next_token(Lexer *lexer);

/* Appends the character or escape of a string that starts at `at`, and returns where the next starts. */
size_t read_character(const Lexer *lexer, size_t at, bool raw, Text *out);

#endif
