#include "gen/lower/tidy.h"

#include "ir/map.h"

typedef struct {
    Job *job;
    const Target *target;
    bool *used;
    const Instr *
        *varies_in; /* by id: the loop whose passes are being looked at, if it differs between them */
    const Instr **needed_in; /* by id: that loop, if something that stays in it uses the value */
    Map written;             /* Buffer -> the latest instruction that writes it */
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
        if (tidy->varies_in[instr->args[n]->id] == loop) return false;
    if (instr->kind != INSTR_LOAD) return true;
    EACH(term, instr->address.terms)
        if (tidy->varies_in[term->index->id] == loop) return false;
    const Instr *writer = map_find_pointer(&tidy->written, instr->address.buffer);
    return !writer || writer->id < loop->id;
}

/* Marks what varies, and counts the other values that the passes would have to keep. */
static int count_invariants(Tidy *tidy, const Instr *loop)
{
    int kept = 0;
    tidy->varies_in[loop->id] = loop;
    EACH(carry, loop->carries) tidy->varies_in[(*carry)->id] = loop;
    EACH(at, loop->body) {
        const Instr *instr = *at;
        if (is_invariant(tidy, instr, loop)) continue;
        tidy->varies_in[instr->id] = loop;
        EACH(carry, instr->carries) tidy->varies_in[(*carry)->id] = loop;
        for (int n = 0; n < MAX_OPERANDS && instr->args[n]; n++) tidy->needed_in[instr->args[n]->id] = loop;
    }
    EACH(at, loop->body)
        kept += (*at)->kind != INSTR_CONSTANT && tidy->varies_in[(*at)->id] != loop &&
                tidy->needed_in[(*at)->id] == loop;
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
        /* A value that ends up on the stack costs a load, as most of these did anyway. */
        if (instr->kind == INSTR_LOOP && !instr->parallel && !instr->args[0] &&
            count_invariants(tidy, instr) <= tidy->target->registers * 3 / 2) {
            int staying = 0;
            EACH(inner, instr->body) {
                if (tidy->varies_in[(*inner)->id] == instr)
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

void tidy(Job *job, Function *function)
{
    int count = function->id_count;
    Tidy tidy = {job, function->target, NEW_ARRAY(job, bool, count), NEW_ARRAY(job, const Instr *, count),
                 NEW_ARRAY(job, const Instr *, count)};
    drop_unused(&tidy, &function->body);
    hoist(&tidy, &function->body);
}
