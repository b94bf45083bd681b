/* A block takes as long as its busiest kind of port or its longest chain, and pays for values that do not
 * fit the registers. The numbers are those that recent cores of all makers roughly share, rounded off by
 * timing some thousands of tilings of random products. */
#include "gen/lower/network.h"
#include "gen/lower/pressure.h"
#include "gen/schedule/cost.h"

#include <math.h>

typedef struct {
    double arithmetic, simple, shuffles, divider, loads, stores, instructions;
    bool masks; /* which take a vector register, where they have none of their own */
    int sums;   /* that start here from zero, or that a loop inside has carried */
} Ports;

typedef struct {
    const Block *home;
    double ready, carried; /* its depth in its block; and after a carried value, or 0 */
} Value;

typedef struct {
    const Target *target;
    Value *values;
    Lives *lives;
    int instructions;
} Model;

enum { ARITHMETIC_LATENCY = 4, DIVIDER_LATENCY = 13, WINDOW = 100, CACHED_INSTRUCTIONS = 1200 };

/* A total that waits on the stack puts a store and a load into its chain. */
enum { SPILLED_TOTAL = 3 };

/* An access that straddles a boundary of so many bytes is two. */
static double accesses(const Instr *instr, double boundary)
{
    int64_t cells = instr->address.offset;
    EACH(term, instr->address.terms) cells |= term->stride;
    return cells % instr->lanes ? 1 + 1.2 * fmin(1, instr->lanes * type_size(instr->type) / boundary) : 1;
}

static bool is_load(const Instr *instr)
{
    return instr && instr->kind == INSTR_LOAD;
}

/* Adds the instruction's work, and returns its latency. */
static double count(const Model *model, const Instr *instr, Ports *ports)
{
    const Target *target = model->target;
    double masked = instr->active < instr->lanes, work = 1, latency = 1;
    if (instr->kind == INSTR_LOAD) {
        ports->loads += accesses(instr, LINE_BYTES);
        ports->simple += masked;
        ports->masks |= masked > 0;
    } else if (instr->kind == INSTR_STORE) {
        ports->stores += accesses(instr, LINE_BYTES / 2.0) + masked / 2;
    } else if (instr->kind == INSTR_SHUFFLE) {
        work = shuffle_cost(target, instr->type, instr->lanes, instr->args[0]->lanes, instr->picks,
                            is_load(instr->args[instr->args[1] != NULL]));
        *(work < 1 ? &ports->simple : &ports->shuffles) += latency = work > 0 && work < 1 ? 1 : work;
        latency *= work >= 2 ? 4 : 2;
    } else if (instr->kind == INSTR_APPLY && (instr->op == OP_DIV || instr->op == OP_SQRT)) {
        ports->divider +=
            MAX(3, instr->lanes * type_size(instr->type) / (target->vector_bytes < 64 ? 9.0 : 6.0));
        latency = DIVIDER_LATENCY;
    } else if (instr->kind == INSTR_APPLY) {
        bool arithmetic = type_is_float(instr->args[0]->type) && instr->op != OP_BITCAST;
        work = instr->op == OP_BITCAST ? 0 : instr->op == OP_FMA && !target->fma ? 20 * instr->lanes : 1;
        *(arithmetic ? &ports->arithmetic : &ports->simple) += work;
        latency = arithmetic ? ARITHMETIC_LATENCY : work;
        if (instr->op == OP_FMA && instr->args[2]->kind == INSTR_CONSTANT) {
            work++; /* to copy the constant, which it overwrites */
            ports->sums += !instr->args[2]->bits[0];
        }
    } else {
        work = instr->kind == INSTR_CONSTANT ? 0 : 2;
        ports->sums += instr->carries.count;
    }
    ports->instructions += work;
    return latency;
}

/* The greatest, and a little more where others are close: no two kinds of unit are kept busy all the time. */
static double soft_maximum(const double *cycles, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++) {
        double square = cycles[i] * cycles[i], fourth = square * square;
        sum += fourth * fourth;
    }
    return sqrt(sqrt(sqrt(sum)));
}

static double busiest(const Target *target, const Ports *p, double latency)
{
    /* The widest vectors have two ports for everything, and one of them shuffles. With narrower ones, stores
     * take some turns from loads. */
    bool wide = target->vector_bytes >= 64;
    double vectors = (p->arithmetic + p->simple + p->shuffles) / (wide ? 2 : 2.25);
    double units[] = {MAX(MAX(vectors, p->arithmetic / 2), p->shuffles / (wide ? 0.8 : 1.5)),
                      (p->loads + (wide ? 0 : 0.6 * p->stores)) / 2,
                      p->stores,
                      p->divider,
                      p->instructions / 4.7,
                      latency};
    return soft_maximum(units, COUNT_OF(units));
}

double stall_to_store(const Target *target, double sums)
{
    enum { SMOOTH = 8, WORST = 12 }; /* as measured on Zen with AVX2 */
    return target->registers <= 16 ? 3 * MAX(0, MIN(sums, WORST) - SMOOTH) : 0;
}

static double block_cycles(Model *model, const Instr *owner, const Block *block)
{
    double inner = 0, depth = 0, chain = 0;
    EACH(at, *block)
        if ((*at)->body.count)
            inner += block_cycles(model, *at, &(*at)->body) *
                     (double)((*at)->kind == INSTR_LOOP ? (*at)->count : 1);
    Block carries = owner ? owner->carries : (Block){0};
    EACH(carry, carries) model->values[(*carry)->id] = (Value){block, .carried = 1e-6};
    Ports ports = {.instructions = owner ? 2 : 0};
    for (int i = 0; i < block->count; i++) {
        const Instr *instr = block->at[i];
        Value *result = &model->values[instr->id];
        *result = (Value){instr->kind == INSTR_CONSTANT ? NULL : block};
        double latency = count(model, instr, &ports);
        for (int n = 0; n < MAX_OPERANDS && instr->args[n]; n++) {
            Value *operand = &model->values[instr->args[n]->id];
            if (operand->home != block) continue;
            result->ready = MAX(result->ready, operand->ready + latency);
            if (operand->carried > 0) result->carried = MAX(result->carried, operand->carried + latency);
        }
        depth = MAX(depth, result->ready);
        chain = MAX(chain, result->carried);
    }
    Pressure pressure = register_pressure(model->lives, *block, carries);
    int registers = model->target->registers,
        room = registers - pressure.peak - (ports.masks && !model->target->masked_stores);
    int spilled =
        MAX(0, -room) * MAX(1, pressure.crowded / (2 * registers)); /* again at each unrolled step */
    int parked = MAX(0, pressure.outsiders + pressure.constants - MAX(0, room)),
        reloaded = 2 * spilled + parked;
    if (owner && owner->kind == INSTR_LOOP) inner += parked / (double)MAX(1, owner->count);
    double stall = stall_to_store(model->target, MIN(ports.sums, ports.stores));
    ports.stores += 2 * spilled;
    ports.loads += reloaded;
    ports.instructions += 2 * spilled + reloaded;
    model->instructions += block->count;
    /* The next pass starts early only if this one leaves room in the processor's window. */
    double exposed =
        carries.count ? chain * 0.85 : depth * ports.instructions / (ports.instructions + WINDOW);
    return inner + busiest(model->target, &ports, exposed) + stall +
           spilled * (carries.count ? SPILLED_TOTAL : 0.3);
}

double issue_cycles(Job *job, const Function *function)
{
    Model model = {function->target, NEW_ARRAY(job, Value, function->id_count), lives_start(job, function)};
    double cycles = block_cycles(&model, NULL, &function->body);
    return cycles * (1 + 0.07 * model.instructions / CACHED_INSTRUCTIONS);
}
