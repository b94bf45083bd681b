/* What .npy and safetensors have in common: a header of nested literals, then plain cells. */
#ifndef KILN_GEN_FILES_STORED_H
#define KILN_GEN_FILES_STORED_H

#include "gen/files/files.h"

/* Reads a header, which is JSON or a Python literal. */
typedef struct {
    Job *job;
    Place place;
    const char *subject; /* what errors name: the file, and perhaps a tensor */
    const char *at, *end;
} Scanner;

_Noreturn void scan_fail(const Scanner *scanner, const char *problem);
bool scan_accept(Scanner *scanner, const char *token);
void scan_expect(Scanner *scanner, const char *token);
const char *scan_string(Scanner *scanner);
/* After "{": the next key, or NULL at the closing brace. */
const char *scan_key(Scanner *scanner);
/* A tuple or list of at most MAX_RANK counts. */
Shape scan_counts(Scanner *scanner);
void scan_past_value(Scanner *scanner);

typedef struct {
    const char *npy_name, *safetensors_name;
    Type type; /* once read */
    int size;  /* in the file */
    float (*widen)(uint16_t stored);
} Encoding;

/* By either format's name for it, or NULL if kiln has no such type. */
const Encoding *encoding_named(const char *name);
const Encoding *encoding_of(Type type);
/* Fails if the array is past kiln's limit. */
int64_t stored_bytes(const Scanner *scanner, const Encoding *encoding, Shape shape);
/* Takes over `bytes`, which are aligned and little-endian. */
StoredArray decode_cells(Job *job, const Encoding *encoding, Shape shape, void *bytes);

#endif
