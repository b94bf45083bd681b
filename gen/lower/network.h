/* A plan of loads and two-input shuffles. It has a cost, so that plans can be compared, and a part of it
 * is emitted only when an output first needs it, which keeps few registers live. */
#ifndef KILN_GEN_LOWER_NETWORK_H
#define KILN_GEN_LOWER_NETWORK_H

#include "ir/builder.h"

enum { NO_NODE = -1, NO_SOURCE = -1, GROUP_BYTES = 16 /* shuffles are cheapest within such a group */ };

typedef struct {
    int lanes;
    int x, y; /* a shuffle of these nodes, or a load if x is NO_NODE */
    signed char picks[MAX_LANES];
    int active;
    int64_t cell;
    Instr *value; /* once emitted */
} NetworkNode;

typedef struct {
    Builder *builder;
    Type type;
    Address base;
    LIST(NetworkNode) nodes;
    int *outputs;
    Map known;
    double cost;
} Network;

/* Where each lane comes from: node * MAX_LANES + lane, or NO_SOURCE. */
typedef struct {
    int lanes;
    int sources[MAX_LANES];
} Route;

Network *network_start(Builder *b, Type type, Address base, int outputs);
int network_value(Network *network, Instr *value);
/* `lanes` cells, of which each `granule` comes from the next of `windows`. */
int network_load(Network *network, int lanes, int granule, const int64_t *windows);
/* The first `lanes` of a cell broadcast to `widest`. */
int network_broadcast(Network *network, int lanes, int widest, int64_t cell);
int network_masked_load(Network *network, int lanes, int active, int64_t cell);
/* Adds the shuffles that make each route. With `blending`, it prefers blends and one-input shuffles. */
void network_route(Network *network, const Route *routes, int count, bool blending, int *nodes);
Instr *network_output(Network *network, int output);

/* In units of the simplest shuffle. The inputs have `input_lanes` each, as in INSTR_SHUFFLE. */
double shuffle_cost(const Target *target, Type type, int lanes, int input_lanes, const signed char *picks,
                    bool from_memory);

#endif
