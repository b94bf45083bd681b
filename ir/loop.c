/* Questions about one instruction. */
#include "ir/loop.h"

int instr_address_count(const Instr *instr)
{
    if (instr->kind == INSTR_CALL) return instr->callee->parameters.count;
    return instr->source ? 2 : instr->address.buffer != NULL;
}

const Address *instr_address(const Instr *instr, int n)
{
    if (instr->kind == INSTR_CALL) return &instr->pointers[n];
    return n ? instr->source : &instr->address;
}

void each_operand(const Instr *instr, void (*visit)(Instr *operand, void *data), void *data)
{
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (instr->args[i]) visit(instr->args[i], data);
    for (int n = 0; n < instr_address_count(instr); n++) {
        EACH(term, instr_address(instr, n)->terms) {
            visit(term->index, data);
            if (term->scale) visit(term->scale, data);
        }
    }
}

bool instr_is_splat(const Instr *instr)
{
    if (instr->kind != INSTR_CONSTANT) return false;
    for (int lane = 1; lane < instr->lanes; lane++)
        if (instr->bits[lane] != instr->bits[0]) return false;
    return true;
}
