/* Splits a plan into tokens by Python's rules: lines are joined inside brackets and after a backslash,
 * and changes of indentation become tokens. Comments may hold any bytes. */
#include "gen/front/lexer.h"

#include "gen/files/files.h"

#include <stdlib.h>
#include <string.h>

const Source *clean_source(Job *job, const Source *source)
{
    if (source->length > MAX_PLAN_BYTES)
        fail(job, (Place){duplicate(job, source, 1, sizeof *source), 0},
             "the plan is longer than the limit of 4 MiB");
    return plain_text(job, source);
}

static Place place_at(const Lexer *lexer, size_t at)
{
    return (Place){lexer->source, at};
}

static char peek(const Lexer *lexer, size_t ahead)
{
    return (char)(lexer->at + ahead < lexer->end ? lexer->source->text[lexer->at + ahead] : '\0');
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

/* 16 for anything that is not a digit. */
static int digit_value(char c)
{
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : 16;
}

/* The code point at `at`, and its length in bytes. */
static uint32_t decode(const Lexer *lexer, size_t at, size_t *length)
{
    const unsigned char *bytes = (const unsigned char *)lexer->source->text + at;
    *length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    if (*length == 1) return bytes[0];
    uint32_t code = bytes[0] & (0x7FU >> *length);
    bool valid = bytes[0] >= 0xC2 && bytes[0] <= 0xF4;
    for (size_t i = 1; valid && i < *length; i++) {
        valid = (bytes[i] & 0xC0) == 0x80;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    if (!valid) fail(lexer->job, place_at(lexer, at), "this is not UTF-8: save the plan in that encoding");
    return code;
}

/* Beyond ASCII, this leaves out the blocks of spaces and symbols, which get pasted by mistake. */
static bool is_letter(uint32_t code)
{
    if (code < 0x80) return code == '_' || ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
    if (code < 0xC0) return code == 0xB5;
    return code != 0xD7 && code != 0xF7 && !(code >= 0x2000 && code < 0x2C00) &&
           !(code >= 0x3000 && code < 0x3005) && !(code >= 0xFE00 && code < 0xFF66) &&
           !(code >= 0x1F000 && code < 0x20000);
}

size_t read_character(const Lexer *lexer, size_t at, bool raw, Text *out)
{
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    const char *text = lexer->source->text;
    size_t length = 0;
    decode(lexer, at, &length);
    char escape = text[at + 1];
    if (raw || text[at] != '\\' || !is_one_of(escape, "\n\\'\"abfnrtvxuUN01234567")) {
        put_bytes(out, text + at, length);
        return at + length;
    }
    if (is_one_of(escape, letters)) put(out, "%c", meanings[strchr(letters, escape) - letters]);
    if (is_one_of(escape, letters) || escape == '\n') return at + 2;

    bool octal = digit_value(escape) < 8;
    int base = octal ? 8 : 16, digits = octal ? 3 : escape == 'x' ? 2 : escape == 'u' ? 4 : 8;
    size_t end = at + (octal ? 1 : 2);
    uint32_t code = 0;
    for (; digits && digit_value(text[end]) < base; digits--) code = code * base + digit_value(text[end++]);
    if ((digits && !octal) || code == 0 || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
        fail(lexer->job, place_at(lexer, at), "a plan's strings cannot hold this escape");
    put_code_point(out, code);
    return end;
}

static Token scan_string(Lexer *lexer, Token token)
{
    char quote = peek(lexer, 0);
    size_t quotes = peek(lexer, 1) == quote && peek(lexer, 2) == quote ? 3 : 1;
    token.kind = TOKEN_STRING;
    token.body_start = lexer->at += quotes;
    while (peek(lexer, 0) != quote || peek(lexer, quotes / 2) != quote || peek(lexer, quotes - 1) != quote) {
        if (!peek(lexer, 0) || (quotes == 1 && peek(lexer, 0) == '\n'))
            fail(lexer->job, place_at(lexer, token.start), "this string is never closed");
        lexer->at += peek(lexer, 0) == '\\' ? 2 : 1;
    }
    token.body_end = lexer->at;
    lexer->at += quotes;
    return token;
}

/* Appends digits, which single underscores may separate, and returns how many. */
static int scan_digits(Lexer *lexer, int base, Text *digits)
{
    for (int count = 0;; count++) {
        if (peek(lexer, 0) == '_' && (count || base != 10) && digit_value(peek(lexer, 1)) < base) lexer->at++;
        if (digit_value(peek(lexer, 0)) >= base) return count;
        put_bytes(digits, lexer->source->text + lexer->at++, 1);
    }
}

static Value integer_of_digits(const Lexer *lexer, Place place, const char *digits, int base)
{
    int64_t value = 0;
    for (const char *digit = digits; *digit; digit++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(*digit), &value))
            fail(lexer->job, place, "this integer does not fit in 64 bits");
    if (base == 10 && digits[0] == '0' && value) fail(lexer->job, place, "an integer cannot start with 0");
    return INT_VALUE(value);
}

static Token scan_number(Lexer *lexer, Token token)
{
    Place place = place_at(lexer, token.start);
    Text digits = {lexer->job}, exponent = {lexer->job};
    int base = 10, decimals = 0;
    if (peek(lexer, 0) == '0' && is_one_of(peek(lexer, 1), "xXoObB")) {
        base = is_one_of(peek(lexer, 1), "xX") ? 16 : is_one_of(peek(lexer, 1), "oO") ? 8 : 2;
        lexer->at += 2;
    }
    scan_digits(lexer, base, &digits);
    bool has_point = base == 10 && peek(lexer, 0) == '.';
    if (has_point) {
        lexer->at++;
        decimals = scan_digits(lexer, 10, &digits);
    }
    size_t signs = is_one_of(peek(lexer, 1), "+-");
    if (base == 10 && is_one_of(peek(lexer, 0), "eE") && digit_value(peek(lexer, 1 + signs)) < 10) {
        put_bytes(&exponent, lexer->source->text + lexer->at + 1, signs);
        lexer->at += 1 + signs;
        scan_digits(lexer, 10, &exponent);
    }
    char next = peek(lexer, 0);
    if (!digits.length || digit_value(next) < 10 || (next > 0 && is_letter((uint32_t)next)))
        fail(lexer->job, place,
             is_one_of(next, "jJ") ? "plans have no complex numbers" : "this is not a number");

    token.kind = TOKEN_NUMBER;
    if (has_point || exponent.length) {
        /* Written without a point, it reads the same in the host's every locale. */
        long long power = strtoll(text_string(&exponent), NULL, 10);
        put(&digits, "e%lld", MAX(power, INT32_MIN) - decimals);
        token.number = FLOAT_VALUE(strtod(digits.bytes, NULL));
    } else {
        token.number = integer_of_digits(lexer, place, digits.bytes, base);
    }
    return token;
}

static Token scan_word(Lexer *lexer, Token token)
{
    static const char keywords[] = "False None True and as assert async await break class continue def del "
                                   "elif else except finally for from global if import in is lambda nonlocal "
                                   "not or pass raise return try while with yield";
    for (size_t bytes = 0; lexer->at < lexer->end; lexer->at += bytes)
        if (!is_letter(decode(lexer, lexer->at, &bytes)) && digit_value(peek(lexer, 0)) >= 10) break;
    const char *word = lexer->source->text + token.start;
    size_t length = lexer->at - token.start;
    if (is_one_of(peek(lexer, 0), "'\"") && length <= 2 && strspn(word, "rRfFuU") == length) {
        token.raw = strcspn(word, "rR'\"") < length;
        token.formatted = strcspn(word, "fF'\"") < length;
        return scan_string(lexer, token);
    }
    token.kind = is_listed(keywords, word, length) ? TOKEN_SYMBOL : TOKEN_NAME;
    return token;
}

static void track_bracket(Lexer *lexer, char c)
{
    Place place = place_at(lexer, lexer->at);
    if (is_one_of(c, "([{")) {
        PUSH(lexer->job, lexer->brackets, lexer->at);
    } else if (is_one_of(c, ")]}")) {
        if (!lexer->brackets.count) fail(lexer->job, place, "this '%c' closes nothing", c);
        lexer->brackets.count--;
    }
}

static Token scan_symbol(Lexer *lexer, Token token)
{
    static const char symbols[] =
        "( ) [ ] { } , : ; . = + - * / % @ & | ^ ~ < > ** // << >> <= >= == != -> := "
        "+= -= *= /= %= @= &= |= ^= **= //= <<= >>= ...";
    const char *text = lexer->source->text + lexer->at;
    size_t length = 1;
    while (length < 3 && is_one_of(peek(lexer, length), "*/<>=.")) length++;
    while (length && !is_listed(symbols, text, length)) length--;
    if (!length)
        fail(lexer->job, place_at(lexer, lexer->at), "the character U+%04X means nothing here",
             decode(lexer, lexer->at, &length));
    track_bracket(lexer, text[0]);
    lexer->at += length;
    token.kind = TOKEN_SYMBOL;
    return token;
}

static void skip_comment(Lexer *lexer)
{
    if (peek(lexer, 0) != '#') return;
    while (peek(lexer, 0) && peek(lexer, 0) != '\n') lexer->at++;
}

/* Skips blank lines, and measures the next. */
static Indent scan_indent(Lexer *lexer)
{
    for (;; lexer->at++) {
        Indent indent = {0};
        for (char c = 0; is_one_of(c = peek(lexer, 0), " \t\f"); lexer->at++) {
            indent = (Indent){c == '\t' ? indent.wide / 8 * 8 + 8 : indent.wide + 1, indent.narrow + 1};
            if (c == '\f') indent = (Indent){0};
        }
        skip_comment(lexer);
        if (peek(lexer, 0) != '\n') return peek(lexer, 0) ? indent : (Indent){0};
    }
}

static Indent current_indent(const Lexer *lexer)
{
    return lexer->indents.count ? LAST(lexer->indents) : (Indent){0};
}

/* Returns whether the line is indented further than the last. */
static bool start_line(Lexer *lexer)
{
    Indent indent = scan_indent(lexer);
    lexer->within_line = peek(lexer, 0) != '\0';
    bool deeper = indent.wide > current_indent(lexer).wide;
    for (; indent.wide < current_indent(lexer).wide; lexer->indents.count--) lexer->dedents++;
    Indent outer = current_indent(lexer);
    Place place = place_at(lexer, lexer->at);
    if (!deeper && indent.wide != outer.wide)
        fail(lexer->job, place, "this indentation matches no outer block");
    if (deeper ? indent.narrow <= outer.narrow : indent.narrow != outer.narrow)
        fail(lexer->job, place, "this indentation mixes tabs and spaces differently from the lines above");
    if (deeper) PUSH(lexer->job, lexer->indents, indent);
    return deeper;
}

static void skip_space(Lexer *lexer)
{
    for (;; lexer->at++) {
        skip_comment(lexer);
        char c = peek(lexer, 0);
        if (c == '\\' && peek(lexer, 1) == '\n')
            lexer->at++;
        else if (!is_one_of(c, lexer->brackets.count ? " \t\f\n" : " \t\f"))
            return;
    }
}

static Token scan(Lexer *lexer)
{
    if (!lexer->within_line && start_line(lexer)) return (Token){TOKEN_INDENT, lexer->at};
    if (lexer->dedents) {
        lexer->dedents--;
        return (Token){TOKEN_DEDENT, lexer->at};
    }
    skip_space(lexer);
    Token token = {TOKEN_END, lexer->at};
    char c = peek(lexer, 0);
    if (!c && lexer->brackets.count)
        fail(lexer->job, place_at(lexer, LAST(lexer->brackets)), "this bracket is never closed");
    if (!c || c == '\n') {
        if (lexer->within_line) token.kind = TOKEN_NEWLINE;
        lexer->within_line = false;
        return token;
    }
    if (c == '"' || c == '\'') return scan_string(lexer, token);
    if (digit_value(peek(lexer, c == '.')) < 10) return scan_number(lexer, token);
    size_t length = 0;
    return is_letter(decode(lexer, lexer->at, &length)) ? scan_word(lexer, token) : scan_symbol(lexer, token);
}

Token next_token(Lexer *lexer)
{
    Token token = scan(lexer);
    token.end = lexer->at;
    return token;
}
