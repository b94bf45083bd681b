/* "These lanes want those cells": the one mechanism behind transposes, broadcasts, interleaved planes,
 * short rows and the trees that finish folds. Every position is known while generating, so wants become
 * contiguous loads and constant shuffles. */
#ifndef KILN_GEN_LOWER_GATHER_H
#define KILN_GEN_LOWER_GATHER_H

#include "gen/lower/network.h"

/* For a lane that may hold anything. */
#define NO_CELL INT64_MIN

/* The cell that each lane of a vector holds, or should. */
typedef struct {
    int lanes;
    int64_t cells[MAX_LANES];
} LaneCells;

/* Each plans a network whose output i is wanted[i]. In memory, cells count from `base`. */
Network *gather_from_memory(Builder *b, Address base, const LaneCells *wanted, int count);
Network *gather_from_registers(Builder *b, Instr *const *values, const LaneCells *held, int held_count,
                               const LaneCells *wanted, int count);

/* Stores each lane of the values to its cell, and changes no other. */
void scatter(Builder *b, Address base, Instr *const *values, const LaneCells *held, int count);

/* How many lanes from `first` hold consecutive cells. */
int consecutive_lanes(const LaneCells *vector, int first);

/* Distinct cells, in order. */
typedef LIST(int64_t) CellSet;
CellSet cell_set(Job *job, const LaneCells *vectors, int count);
/* Where the first cell that is not below `cell` is. */
int cell_rank(CellSet set, int64_t cell);
bool cell_set_covers(CellSet set, int64_t first, int count);

#endif
