#include "gen/lower/pressure.h"

typedef struct {
    int visit, uses; /* the uses seen so far in that visit */
    bool own;
} Life;

struct Lives {
    int registers, visit;
    Life by_id[];
};

Lives *lives_start(Job *job, const Function *function)
{
    Lives *lives = allocate(job, 1, sizeof(Lives) + (size_t)function->id_count * sizeof(Life));
    lives->registers = function->target->registers;
    return lives;
}

static int *uses_of(Lives *lives, const Instr *value)
{
    Life *life = &lives->by_id[value->id];
    if (life->visit != lives->visit) *life = (Life){lives->visit};
    return &life->uses;
}

static bool takes_register(const Instr *value)
{
    return value->kind != INSTR_LOOP && value->kind != INSTR_CHECK && value->kind != INSTR_CONSTANT;
}

/* Walks backwards, so a value is live from the first use that is met. */
Pressure register_pressure(Lives *lives, Block block, Block carries)
{
    Pressure pressure = {0};
    int live = 0;
    lives->visit++;
    EACH(instr, block) lives->by_id[(*instr)->id] = (Life){lives->visit, .own = true};
    EACH(carry, carries) lives->by_id[(*carry)->id] = (Life){lives->visit, .own = true};
    EACH(carry, carries) live += ++*uses_of(lives, (*carry)->args[1]) == 1;
    for (int i = block.count - 1; i >= 0; i--) {
        const Instr *instr = block.at[i];
        pressure.peak = MAX(pressure.peak, live);
        pressure.crowded += live > lives->registers;
        live -= takes_register(instr) && *uses_of(lives, instr) > 0;
        for (int n = 0; n < MAX_OPERANDS && instr->args[n]; n++) {
            const Instr *arg = instr->args[n];
            int uses = ++*uses_of(lives, arg);
            pressure.constants += uses == 2 && arg->kind == INSTR_CONSTANT && arg->bits[0];
            if (uses == 1 && takes_register(arg))
                ++*(lives->by_id[arg->id].own ? &live : &pressure.outsiders);
        }
    }
    pressure.peak = MAX(pressure.peak, live);
    return pressure;
}
