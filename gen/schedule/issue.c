/* A block takes as long as its busiest kind of port or its longest chain, and pays for values that do not
 * fit the registers. The numbers are those that recent cores of all makers roughly share. */
#include "gen/lower/network.h"
#include "gen/lower/pressure.h"
#include "gen/schedule/cost.h"

typedef struct {
    double arithmetic, simple, shuffles, divider, loads, stores, instructions;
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
enum { SPILLED_TOTAL = 6 };

/* An access that straddles two lines is two. */
static double line_accesses(const Instr *instr)
{
    int64_t bytes = (int64_t)instr->lanes * type_size(instr->type), cells = instr->address.offset;
    EACH(term, instr->address.terms) cells |= term->stride;
    return cells % instr->lanes ? 1 + (double)bytes / 64 : 1;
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
        ports->loads += line_accesses(instr);
        ports->simple += masked;
    } else if (instr->kind == INSTR_STORE) {
        ports->stores += 1 + 1.5 * (line_accesses(instr) - 1) + masked / 2;
    } else if (instr->kind == INSTR_SHUFFLE) {
        work = shuffle_cost(target, instr->type, instr->lanes, instr->args[0]->lanes, instr->picks,
                            is_load(instr->args[instr->args[1] != NULL]));
        *(work < 1 ? &ports->simple : &ports->shuffles) += latency = work > 0 && work < 1 ? 1 : work;
        latency *= 2;
    } else if (instr->kind == INSTR_APPLY && (instr->op == OP_DIV || instr->op == OP_SQRT)) {
        ports->divider += MAX(3, instr->lanes * type_size(instr->type) / 6.0);
        latency = DIVIDER_LATENCY;
    } else if (instr->kind == INSTR_APPLY) {
        bool arithmetic = type_is_float(instr->args[0]->type) && instr->op != OP_BITCAST;
        work = instr->op == OP_BITCAST ? 0 : instr->op == OP_FMA && !target->fma ? 20 * instr->lanes : 1;
        *(arithmetic ? &ports->arithmetic : &ports->simple) += work;
        latency = arithmetic ? ARITHMETIC_LATENCY : work;
        work += instr->op == OP_FMA && instr->args[2]->kind == INSTR_CONSTANT; /* which it overwrites */
    } else {
        work = instr->kind == INSTR_CONSTANT ? 0 : 2;
    }
    ports->instructions += work;
    return latency;
}

static double busiest(const Target *target, const Ports *p)
{
    /* The widest vectors have two ports for everything, and one of them shuffles. */
    bool wide = target->vector_bytes >= 64;
    double cycles = (p->arithmetic + p->simple + p->shuffles) / (wide ? 2 : 3);
    cycles = MAX(cycles, MAX(p->arithmetic / 2, p->shuffles / (wide ? 1 : 1.5)));
    cycles = MAX(cycles, MAX(p->loads / 2, p->stores));
    return MAX(cycles, MAX(p->divider, p->instructions / 4.5)) + 0.03 * p->instructions;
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
    int registers = model->target->registers, room = registers - pressure.peak;
    int spilled =
        MAX(0, -room) * MAX(1, pressure.crowded / (2 * registers)); /* again at each unrolled step */
    int parked = MAX(0, pressure.outsiders + pressure.constants - MAX(0, room)),
        reloaded = 2 * spilled + parked;
    if (owner && owner->kind == INSTR_LOOP) inner += parked / (double)MAX(1, owner->count);
    ports.stores += 2 * spilled;
    ports.loads += reloaded;
    ports.instructions += 2 * spilled + reloaded;
    model->instructions += block->count;
    /* The next pass starts early only if this one leaves room in the processor's window. */
    double exposed = carries.count ? chain * 1.1 : depth * ports.instructions / (ports.instructions + WINDOW);
    return inner + MAX(busiest(model->target, &ports), exposed) +
           spilled * (carries.count ? SPILLED_TOTAL : 1);
}

double issue_cycles(Job *job, const Function *function)
{
    Model model = {function->target, NEW_ARRAY(job, Value, function->id_count), lives_start(job, function)};
    double cycles = block_cycles(&model, NULL, &function->body);
    return cycles * (1 + 0.05 * model.instructions / CACHED_INSTRUCTIONS);
}
