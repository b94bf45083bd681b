#include "tests/nests/execute.h"

#include "ir/cell.h"
#include "ir/map.h"

typedef struct {
    int64_t run, point;
} Touch;

typedef struct {
    void *cells;
    bool *written;
    Touch *loads, *stores;
} Memory;

typedef struct {
    Job *job;
    Map memories, counters;
    const Nest *nest;
    int64_t run, point, indices[MAX_AXES];
    Bits *values;
    bool bad_index;
} Machine;

enum { SEVERAL_POINTS = -1 };

static void require(const Machine *m, bool condition, const char *rule)
{
    if (!condition) fail_internal(m->job, "a program breaks the rule that %s", rule);
}

static Memory *memory_of(Machine *m, const Buffer *buffer)
{
    Memory **known = (Memory **)map_pointer_slot(m->job, &m->memories, buffer);
    if (*known) return *known;
    Memory memory = {buffer->data ? (void *)buffer->data : NEW_ARRAY(m->job, Bits, buffer->cells),
                     NEW_ARRAY(m->job, bool, buffer->cells), NEW_ARRAY(m->job, Touch, buffer->cells),
                     NEW_ARRAY(m->job, Touch, buffer->cells)};
    memset(memory.written, buffer->kind != BUFFER_RESULT && buffer->kind != BUFFER_TEMPORARY,
           (size_t)buffer->cells);
    return *known = CLONE(m->job, &memory, 1);
}

static int64_t *counter_of(Machine *m, const Counter *counter)
{
    void **known = map_pointer_slot(m->job, &m->counters, counter);
    return *known ? *known : (*known = NEW(m->job, int64_t));
}

static bool by_another(const Machine *m, Touch touch)
{
    return touch.run == m->run && touch.point != m->point;
}

static Bits touch(Machine *m, const Expr *expr)
{
    const Access *access = expr->access;
    int64_t cell = access->offset;
    bool checked = false;
    for (int axis = 0; axis < m->nest->rank; axis++) cell += m->indices[axis] * access->strides[axis];
    EACH(shift, access->shifts) {
        cell += shift->stride *
                (shift->counter ? *counter_of(m, shift->counter) : (int64_t)m->values[shift->check]);
        checked |= !shift->counter;
    }
    require(m, cell >= 0 && cell < access->buffer->cells, "accesses are in bounds");
    Memory *memory = memory_of(m, access->buffer);
    require(m, checked || !by_another(m, memory->stores[cell]), "no point touches another's store");
    if (expr->kind == EXPR_LOAD) {
        require(m, memory->written[cell], "cells are written before they are read");
        memory->loads[cell] = (Touch){m->run, by_another(m, memory->loads[cell]) ? SEVERAL_POINTS : m->point};
        return cell_load(expr->type, memory->cells, cell);
    }
    require(m, checked || !by_another(m, memory->loads[cell]), "no point stores what another loads");
    require(m, !buffer_is_read_only(access->buffer), "inputs are only read");
    memory->written[cell] = true;
    memory->stores[cell] = (Touch){m->run, m->point};
    cell_store(expr->type, memory->cells, cell, m->values[expr->args[0]]);
    return 0;
}

static Bits compute(Machine *m, const Expr *expr)
{
    Bits args[MAX_OPERANDS];
    for (int i = 0; i < MAX_OPERANDS; i++) args[i] = expr->args[i] == NO_EXPR ? 0 : m->values[expr->args[i]];
    if (expr->kind == EXPR_CONSTANT) return expr->bits;
    if (expr->kind == EXPR_LOAD) return touch(m, expr);
    if (expr->kind == EXPR_COUNTER) return (Bits)*counter_of(m, expr->counter);
    Type operand = m->nest->exprs.at[expr->args[0]].type;
    if (expr->kind == EXPR_APPLY) return cell_apply(expr->op, operand, expr->type, args[0], args[1], args[2]);
    require(m, operand == TYPE_I64, "checks take an i64");
    int64_t index = (int64_t)args[0] + ((int64_t)args[0] < 0 ? expr->extent : 0);
    m->bad_index |= index < 0 || index >= expr->extent;
    return (Bits)index;
}

static bool advance(Machine *m, int first, int end)
{
    for (int axis = end - 1; axis >= first; axis--) {
        if (++m->indices[axis] < m->nest->extents[axis]) return true;
        m->indices[axis] = 0;
    }
    return false;
}

static void compute_all(Machine *m, int first, int end)
{
    for (int i = first; i < end && !m->bad_index; i++)
        if (m->nest->exprs.at[i].kind != EXPR_STORE) m->values[i] = compute(m, &m->nest->exprs.at[i]);
}

static Bits fold(Machine *m, int at)
{
    const Nest *nest = m->nest;
    const Expr *expr = &nest->exprs.at[at];
    Type type = expr->type;
    Op combine = nest->fold.kind == FOLD_MAX ? OP_GREATER_OF : OP_ADD;
    Bits totals[64] = {0};
    if (combine == OP_GREATER_OF) totals[0] = bits_of_integer(type, INT32_MIN);
    int lanes = nest->fold.lanes;
    do {
        compute_all(m, 0, at);
        Bits term = m->values[expr->args[0]];
        if (nest->fold.kind == FOLD_DOT)
            term = cell_apply(OP_MUL, type, type, term, m->values[expr->args[1]], 0);
        int64_t lane = 0;
        if (lanes > 1) {
            int64_t p = m->indices[nest->rank - 1], n = nest->extents[nest->rank - 1];
            lane = p < n - n % lanes ? p % lanes : p - (n - lanes);
        }
        totals[lane] = cell_apply(combine, type, type, totals[lane], term, 0);
    } while (advance(m, nest->kept, nest->rank));
    for (int half = lanes / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            totals[i] = cell_apply(combine, type, type, totals[i], totals[i + half], 0);
    return totals[0];
}

static void run_nest(Machine *m, const Nest *nest)
{
    m->nest = nest;
    m->run++;
    m->values = NEW_ARRAY(m->job, Bits, nest->exprs.count);
    for (int axis = 0; axis < nest->rank; axis++) require(m, nest->extents[axis] > 1, "nests are normalized");
    int at = nest_fold(nest);
    do {
        m->point++;
        if (at != NO_EXPR) m->values[at] = fold(m, at);
        compute_all(m, at + 1, nest->exprs.count);
        EACH(expr, nest->exprs)
            if (expr->kind == EXPR_STORE && !m->bad_index) touch(m, expr);
    } while (advance(m, 0, nest->kept));
}

static void run_steps(Machine *m, Steps steps)
{
    EACH(step, steps) {
        if (m->bad_index) return;
        if (step->kind == STEP_NEST) {
            run_nest(m, step->nest);
            continue;
        }
        const Counter *counter = step->counter;
        int64_t count = counter->limit ? *(int64_t *)memory_of(m, counter->limit)->cells : counter->count;
        for (int64_t *pass = counter_of(m, counter), i = 0; i < count; i++) {
            *pass = i;
            run_steps(m, step->body);
        }
    }
}

bool execute(Job *job, const Program *program, void *const *arguments)
{
    Machine m = {job};
    for (int i = 0; i < program->arguments.count; i++)
        memory_of(&m, program->arguments.at[i])->cells = arguments[i];
    run_steps(&m, program->steps);
    return !m.bad_index;
}
