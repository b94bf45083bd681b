/* Appends loop IR to a function. A value that is already visible is reused, not made again. */
#ifndef KILN_IR_BUILDER_H
#define KILN_IR_BUILDER_H

#include "ir/formula.h"
#include "ir/loop.h"
#include "ir/map.h"

typedef struct Scope Scope;

typedef struct {
    Job *job;
    Function *function;
    Scope *scope; /* the innermost open block */
    Map values;
    Formula formulas[OP_COUNT - OP_MAXIMUM]; /* the latest of each compound operation */
    int epoch; /* changes whenever a load of writable memory might give something else */
} Builder;

Builder builder_start(Job *job, const Target *target, Buffers parameters);

Instr *build_constant(Builder *b, Type type, int lanes, const Bits *bits);
Instr *build_splat(Builder *b, Type type, int lanes, Bits bits);
/* Adds a parameter to a routine. */
Instr *build_integer(Builder *b);
/* A compound operation becomes its formula. */
Instr *build_apply(Builder *b, Op op, Type type, Instr *x, Instr *y, Instr *z);
/* An operation on two values of one type, which is also the result's unless it compares them. */
Instr *build_binary(Builder *b, Op op, Instr *x, Instr *y);
/* A float's bits, as an integer of its size. */
Instr *build_bits(Builder *b, Instr *x);
/* `build_apply` on up to MAX_LANES sets of operands, a line of the formula at a time. */
typedef Instr *Operands[MAX_OPERANDS];
void build_in_lockstep(Builder *b, Op op, Type type, int count, Operands *operands, Instr **results);
/* `x` and `y` may differ in lanes; y's are numbered after x's. */
Instr *build_shuffle(Builder *b, Instr *x, Instr *y, int lanes, const signed char *picks);
Instr *build_broadcast(Builder *b, Instr *scalar, int lanes);
Instr *build_load(Builder *b, Address address, int lanes, int active);
void build_store(Builder *b, Address address, Instr *value, int active);
void build_stream(Builder *b, Address to, Address from, int64_t count);
Instr *build_check(Builder *b, Instr *index, int64_t extent);
void build_call(Builder *b, const Function *callee, const Address *pointers, const int64_t *integers);

/* Stops earlier values from being reused, so that they need not stay in registers. */
void build_forget(Builder *b);

/* Open a block, fill it, and end it. `limit` may be NULL. */
Instr *build_loop(Builder *b, int64_t count, Instr *limit);
Instr *build_when(Builder *b, Instr *loop, int64_t first, int64_t end);
void build_end(Builder *b);
/* Adds a value to the loop just opened, with `initial` from before it. Set its args[1] before the end. */
Instr *build_carry(Builder *b, Instr *initial);

/* `address` moved by index * stride. */
Address address_plus(Job *job, Address address, Instr *index, int64_t stride);

#endif
