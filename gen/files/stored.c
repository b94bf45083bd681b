#include "gen/files/stored.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void scan_fail(const Scanner *scanner, const char *problem)
{
    fail(scanner->job, scanner->place, "%s: %s", scanner->subject, problem);
}

static _Noreturn void scan_damaged(const Scanner *scanner)
{
    scan_fail(scanner, "the header is damaged");
}

/* The next byte that is not a blank, or 0 at the end. */
static char scan_peek(Scanner *scanner)
{
    while (scanner->at < scanner->end && strchr(" \t\r\n", *scanner->at)) scanner->at++;
    return (char)(scanner->at < scanner->end ? *scanner->at : 0);
}

bool scan_accept(Scanner *scanner, const char *token)
{
    size_t length = strlen(token);
    scan_peek(scanner);
    if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, token, length) != 0)
        return false;
    scanner->at += length;
    return true;
}

void scan_expect(Scanner *scanner, const char *token)
{
    if (!scan_accept(scanner, token)) scan_damaged(scanner);
}

static char scan_byte(Scanner *scanner)
{
    if (scanner->at == scanner->end) scan_damaged(scanner);
    return *scanner->at++;
}

static unsigned scan_code_unit(Scanner *scanner)
{
    char digits[5] = {0}, *end = NULL;
    for (int i = 0; i < 4; i++) digits[i] = scan_byte(scanner);
    unsigned unit = (unsigned)strtoul(digits, &end, 16);
    if (end != digits + 4) scan_damaged(scanner);
    return unit & 0xFFFF;
}

/* After "\u": a character in UTF-16, which becomes UTF-8. */
static void scan_unicode(Scanner *scanner, Text *text)
{
    unsigned code = scan_code_unit(scanner);
    if (code >> 10 == 0xD800 >> 10 && scan_accept(scanner, "\\u"))
        code = 0x10000 + ((code & 0x3FF) << 10) + (scan_code_unit(scanner) & 0x3FF);
    put_code_point(text, code);
}

const char *scan_string(Scanner *scanner)
{
    static const char escapes[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    char quote = scan_peek(scanner);
    if (quote != '"' && quote != '\'') scan_damaged(scanner);
    scanner->at++;
    Text text = {scanner->job};
    for (char byte = scan_byte(scanner); byte != quote; byte = scan_byte(scanner)) {
        if (byte == '\\') {
            byte = scan_byte(scanner);
            if (byte == 'u') {
                scan_unicode(scanner, &text);
                continue;
            }
            const char *escape = strchr(escapes, byte);
            if (escape) byte = meanings[escape - escapes];
        }
        put_bytes(&text, &byte, 1);
    }
    return text_string(&text);
}

const char *scan_key(Scanner *scanner)
{
    scan_accept(scanner, ",");
    if (scan_accept(scanner, "}")) return NULL;
    const char *key = scan_string(scanner);
    scan_expect(scanner, ":");
    return key;
}

static int64_t scan_count(Scanner *scanner)
{
    scan_peek(scanner);
    const char *start = scanner->at;
    int64_t count = 0;
    for (; scanner->at < scanner->end && *scanner->at >= '0' && *scanner->at <= '9'; scanner->at++) {
        if (count >= INT64_MAX / 10) scan_damaged(scanner);
        count = 10 * count + (*scanner->at - '0');
    }
    if (scanner->at == start) scan_damaged(scanner);
    scan_accept(scanner, "L"); /* Python 2 wrote 3L */
    return count;
}

Shape scan_counts(Scanner *scanner)
{
    const char *close = scan_accept(scanner, "(") ? ")" : "]";
    if (*close == ']') scan_expect(scanner, "[");
    int64_t counts[MAX_RANK];
    int rank = 0;
    while (!scan_accept(scanner, close)) {
        if (rank == MAX_RANK) scan_fail(scanner, "an array has more than 32 axes, which is the limit");
        counts[rank++] = scan_count(scanner);
        scan_accept(scanner, ",");
    }
    return (Shape){rank, CLONE(scanner->job, counts, rank)};
}

void scan_past_value(Scanner *scanner)
{
    for (int64_t depth = 0;;) {
        char next = scan_peek(scanner);
        if (depth == 0 && (next == ',' || next == '}')) return;
        if (next == '"') scan_string(scanner);
        if (next != '"') scan_byte(scanner);
        depth += (next == '{' || next == '[') - (next == '}' || next == ']');
    }
}

static float widen_bf16(uint16_t stored)
{
    uint32_t bits = (uint32_t)stored << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float widen_f16(uint16_t stored)
{
    int exponent = stored >> 10 & 0x1F, fraction = stored & 0x3FF;
    float magnitude = exponent == 0     ? (float)fraction * 0x1p-24F
                      : exponent < 0x1F ? (float)(0x400 + fraction) * 0x1p-25F * (float)(1 << exponent)
                      : fraction        ? NAN
                                        : INFINITY;
    return stored >> 15 ? -magnitude : magnitude;
}

static const Encoding encodings[] = {
    [TYPE_BOOL] = {"b1", "BOOL", TYPE_BOOL, 1}, [TYPE_U8] = {"u1", "U8", TYPE_U8, 1},
    [TYPE_I32] = {"i4", "I32", TYPE_I32, 4},    [TYPE_I64] = {"i8", "I64", TYPE_I64, 8},
    [TYPE_F32] = {"f4", "F32", TYPE_F32, 4},    [TYPE_F64] = {"f8", "F64", TYPE_F64, 8},
    {"f2", "F16", TYPE_F32, 2, widen_f16},      {"bfloat16", "BF16", TYPE_F32, 2, widen_bf16},
};

const Encoding *encoding_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(encodings); i++)
        if (strcmp(name, encodings[i].npy_name) == 0 || strcmp(name, encodings[i].safetensors_name) == 0)
            return &encodings[i];
    return NULL;
}

const Encoding *encoding_of(Type type)
{
    return &encodings[type];
}

int64_t stored_bytes(const Scanner *scanner, const Encoding *encoding, Shape shape)
{
    int64_t bytes = encoding->size;
    for (int axis = 0; axis < shape.rank; axis++)
        if (__builtin_mul_overflow(bytes, MAX(shape.extents[axis], 1), &bytes) || bytes > MAX_ARRAY_BYTES)
            scan_fail(scanner, "the array is larger than 2^46 bytes, which is the limit");
    return shape_cells(shape) * encoding->size;
}

StoredArray decode_cells(Job *job, const Encoding *encoding, Shape shape, void *bytes)
{
    int64_t count = shape_cells(shape);
    uint8_t *truths = bytes;
    for (int64_t i = 0; encoding->type == TYPE_BOOL && i < count; i++) truths[i] = truths[i] != 0;
    if (!encoding->widen) return (StoredArray){encoding->type, shape, bytes};
    float *cells = NEW_ARRAY(job, float, count);
    for (int64_t i = 0; i < count; i++) cells[i] = encoding->widen(((const uint16_t *)bytes)[i]);
    return (StoredArray){encoding->type, shape, cells};
}
