#include "gen/lower/tidy.h"

#include "gen/lower/pressure.h"
#include "ir/map.h"

enum { LONG_BLOCK = 200 };

typedef struct {
    Job *job;
    const Target *target;
    bool *used;
    const Instr **stays_in;  /* by id: the loop that is being looked at, if the value is to stay in it */
    const Instr **needed_in; /* by id: that loop, if something that stays in it uses the value */
    const Instr **feeds_out; /* by id: that loop, if something that leaves it does */
    Lives *lives;
    Map written; /* Buffer -> the latest instruction that writes it */
} Tidy;

static bool is_pure(const Instr *instr)
{
    return instr->kind == INSTR_CONSTANT || instr->kind == INSTR_APPLY || instr->kind == INSTR_SHUFFLE ||
           instr->kind == INSTR_LOAD;
}

static void drop_unused(Tidy *tidy, Block *block)
{
    int first = block->count;
    for (int i = block->count - 1; i >= 0; i--) {
        Instr *instr = block->at[i];
        if (is_pure(instr) && !tidy->used[instr->id]) continue;
        block->at[--first] = instr;
        for (int n = 0; n < MAX_OPERANDS && instr->args[n]; n++) tidy->used[instr->args[n]->id] = true;
        EACH(carry, instr->carries)
            tidy->used[(*carry)->args[0]->id] = tidy->used[(*carry)->args[1]->id] = true;
        drop_unused(tidy, &instr->body);
    }
    if (first) *block = (Block){block->at + first, block->count - first, block->count - first};
}

static bool is_invariant(const Tidy *tidy, const Instr *instr, const Instr *loop)
{
    if (!is_pure(instr)) return false;
    for (int n = 0; n < MAX_OPERANDS && instr->args[n]; n++)
        if (tidy->stays_in[instr->args[n]->id] == loop) return false;
    if (instr->kind != INSTR_LOAD) return true;
    EACH(term, instr->address.terms)
        if (tidy->stays_in[term->index->id] == loop) return false;
    const Instr *writer = map_find_pointer(&tidy->written, instr->address.buffer);
    return !writer || writer->id < loop->id;
}

static void mark_operands(const Instr *instr, const Instr **marks, const Instr *loop)
{
    for (int n = 0; n < MAX_OPERANDS && instr->args[n]; n++) marks[instr->args[n]->id] = loop;
}

static Block varying_part(Tidy *tidy, const Instr *loop)
{
    Block varying = {0};
    tidy->stays_in[loop->id] = loop;
    EACH(carry, loop->carries) tidy->stays_in[(*carry)->id] = loop;
    EACH(at, loop->body) {
        if (is_invariant(tidy, *at, loop)) continue;
        tidy->stays_in[(*at)->id] = loop;
        EACH(carry, (*at)->carries) tidy->stays_in[(*carry)->id] = loop;
        mark_operands(*at, tidy->needed_in, loop);
        PUSH(tidy->job, varying, *at);
    }
    return varying;
}

/* One instruction that reads memory makes it, so it gains nothing by waiting on the stack. */
static bool is_one_load(const Instr *instr)
{
    if (instr->kind != INSTR_SHUFFLE) return instr->kind == INSTR_LOAD && instr->active == instr->lanes;
    return !instr->args[1] && instr->args[0]->kind == INSTR_LOAD && instr->args[0]->lanes == 1;
}

/* Marks what varies, and the plain loads for which no register is free. Returns how many values the passes
 * would still have to keep. */
static int choose_what_stays(Tidy *tidy, const Instr *loop)
{
    Block varying = varying_part(tidy, loop);
    int kept = 0, wanted = 0;
    EACH(at, loop->body)
        if ((*at)->kind != INSTR_CONSTANT && tidy->stays_in[(*at)->id] != loop &&
            tidy->needed_in[(*at)->id] == loop)
            (is_one_load(*at) ? wanted++ : kept++);
    Pressure pressure = register_pressure(tidy->lives, varying, loop->carries);
    int room = tidy->target->registers - pressure.peak - pressure.outsiders - pressure.constants + wanted;
    if (room < wanted) room -= 3; /* those that stay need registers too, for a while */
    for (int i = loop->body.count - 1; i >= 0; i--) {
        const Instr *instr = loop->body.at[i];
        if (tidy->stays_in[instr->id] == loop) continue;
        bool stays = tidy->feeds_out[instr->id] != loop && tidy->needed_in[instr->id] == loop &&
                     is_one_load(instr) && room-- <= 0;
        if (stays) tidy->stays_in[instr->id] = loop;
        mark_operands(instr, stays ? tidy->needed_in : tidy->feeds_out, loop);
    }
    return kept;
}

static void note_writes(Tidy *tidy, Instr *instr)
{
    if (instr->kind == INSTR_STORE || instr->kind == INSTR_STREAM)
        *map_pointer_slot(tidy->job, &tidy->written, instr->address.buffer) = instr;
    for (int i = 0; instr->kind == INSTR_CALL && i < instr->callee->parameters.count; i++)
        *map_pointer_slot(tidy->job, &tidy->written, instr->pointers[i].buffer) = instr;
}

static void hoist(Tidy *tidy, Block *block)
{
    Block result = {0};
    EACH(at, *block) {
        Instr *instr = *at;
        note_writes(tidy, instr);
        hoist(tidy, &instr->body);
        /* A value that ends up on the stack costs a load, which is less than making it again. */
        if (instr->kind == INSTR_LOOP && !instr->parallel && !instr->args[0] &&
            choose_what_stays(tidy, instr) <= tidy->target->registers * 3 / 2) {
            int staying = 0;
            EACH(inner, instr->body) {
                if (tidy->stays_in[(*inner)->id] == instr)
                    instr->body.at[staying++] = *inner;
                else
                    PUSH(tidy->job, result, *inner);
            }
            instr->body.count = staying;
        }
        PUSH(tidy->job, result, instr);
    }
    *block = result;
}

/* Where registers run out, an input's vector that was last used a store ago is read again, not spilled. */
static void reload_inputs(Tidy *tidy, Function *function, Block *block, Block carries)
{
    EACH(at, *block) reload_inputs(tidy, function, &(*at)->body, (*at)->carries);
    if (block->count < LONG_BLOCK ||
        register_pressure(tidy->lives, *block, carries).peak <= 2 * tidy->target->registers)
        return;
    Block result = {0};
    Map copies = {0}; /* since the last store */
    EACH(at, *block) {
        Instr *instr = *at;
        for (int n = 0; instr->kind == INSTR_APPLY && n < MAX_OPERANDS && instr->args[n]; n++) {
            const Instr *load = instr->args[n];
            if (load->kind != INSTR_LOAD || !buffer_is_read_only(load->address.buffer)) continue;
            Instr **copy = (Instr **)map_pointer_slot(tidy->job, &copies, load);
            if (!*copy) {
                PUSH(tidy->job, result, *copy = CLONE(tidy->job, instr->args[n], 1));
                (*copy)->id = function->id_count++;
            }
            instr->args[n] = *copy;
        }
        if (instr->kind == INSTR_STORE) copies = (Map){0};
        PUSH(tidy->job, result, instr);
    }
    *block = result;
}

void tidy(Job *job, Function *function)
{
    int count = function->id_count;
    Tidy tidy = {job, function->target, NEW_ARRAY(job, bool, count), .lives = lives_start(job, function)};
    drop_unused(&tidy, &function->body);
    reload_inputs(&tidy, function, &function->body, (Block){0});
    if (function->id_count > count) {
        count = function->id_count;
        tidy.used = NEW_ARRAY(job, bool, count);
        tidy.lives = lives_start(job, function);
        drop_unused(&tidy, &function->body);
    }
    tidy.stays_in = NEW_ARRAY(job, const Instr *, count);
    tidy.needed_in = NEW_ARRAY(job, const Instr *, count);
    tidy.feeds_out = NEW_ARRAY(job, const Instr *, count);
    hoist(&tidy, &function->body);
}
