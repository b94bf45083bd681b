/* What a kernel's caller sees, whichever back end made the code.
 *
 * NAME(arguments) is NAME_with(NULL, arguments), which does this:
 *   1. Unless the module is unchecked, it returns KILN_OVERLAP if any of `overlap_tests` hits.
 *   2. threads = context && context->parallel_for && context->threads > 1 ? context->threads : 1.
 *   3. If the variant needs scratch and the context has none, it takes NAME_scratch_bytes(threads) from
 *      malloc, and frees them on every way out.
 *   4. A parallel loop with one task runs it directly, without parallel_for.
 * A bool passed by value is a C `bool`. */
#ifndef KILN_BACKENDS_INTERFACE_H
#define KILN_BACKENDS_INTERFACE_H

#include "ir/module.h"

/* Fails if a kernel's symbol cannot be a C function, or collides with a name made for another. Every back
 * end counts on this having passed. */
void check_symbols(Job *job, const Module *module);

/* The header, for C99 and C++. */
void write_header(Text *out, const Module *module);
/* An iso_c_binding module, named after `stem`, for the same functions. */
void write_fortran_module(Text *out, const Module *module, const char *stem);

/* "layer_with" */
const char *with_context_symbol(Job *job, const Kernel *kernel);
/* "layer_pack_w" */
const char *packer_symbol(Job *job, const Kernel *kernel, const Packer *packer);
/* "layer_w_packed_bytes" */
const char *packed_bytes_symbol(Job *job, const Kernel *kernel, const Packer *packer);
/* "f32[8, 64], row-major: input" */
const char *argument_description(Job *job, const Argument *argument);
/* The line that opens each generated file. */
const char *generated_notice(Job *job, const Module *module);

/* The memory of an argument that has some. Those with gaps may interleave. */
typedef struct {
    int argument;
    int64_t bytes;
    bool written, gaps;
} ArgumentSpan;

typedef LIST(ArgumentSpan) ArgumentSpans;

ArgumentSpans argument_spans(Job *job, const Kernel *kernel);
/* Whether there are too many pairs to test each in line. */
bool has_many_written(ArgumentSpans spans);

/* Arguments a and b, by position, overlap if (uint64_t)(a - b + a_bytes - 1) < a_bytes + b_bytes - 1.
 * Both sizes are 1 where only equal first cells count. */
typedef struct {
    int a, b;
    int64_t a_bytes, b_bytes;
} OverlapTest;

typedef LIST(OverlapTest) OverlapTests;

OverlapTests overlap_tests(Job *job, const Kernel *kernel);

/* For back ends that write C. */

/* The text of runtime/kiln_runtime.h. */
extern const char runtime_header[];

const char *c_type(Type type);
/* "const float *" or "float ": a name may follow. */
const char *c_argument_type(Job *job, const Argument *argument);
/* Each argument's name in C: the plan's, unless that is reserved or not ASCII. */
const char **c_argument_names(Job *job, const Signature *signature);
/* "const float *x, float alpha, float *out", or "" */
const char *c_parameters(Job *job, const Kernel *kernel);
/* Of NAME, or of NAME_with. */
const char *c_prototype(Job *job, const Kernel *kernel, bool with_context);
/* The text, made safe to stand in a comment. */
const char *c_comment_text(Job *job, const char *text);

#endif
