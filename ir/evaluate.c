/* Everything walks its shape in row-major order, a short row of cells at a time, so that finding the
 * positions costs little beside the arithmetic. */
#include "ir/evaluate.h"

#include "ir/cell.h"

#include <math.h>

Array array_of(const void *cells, Shape shape, const int64_t *strides)
{
    Array array = {(void *)cells};
    if (!strides) row_major_strides(shape, array.strides);
    for (int axis = 0; strides && axis < shape.rank; axis++) array.strides[axis] = strides[axis];
    return array;
}

/* `count` cells along the last axis, from `index`. The walk is over when there are none. */
typedef struct {
    Shape shape;
    int64_t index[MAX_AXES];
    int count;
} Row;

static Row first_row(Shape shape)
{
    Row row = {shape};
    if (shape_cells(shape)) row.count = shape.rank ? (int)MIN(shape.extents[shape.rank - 1], ROW_CELLS) : 1;
    return row;
}

static void next_row(Row *row)
{
    int last = row->shape.rank - 1, axis = last;
    for (; axis >= 0; axis--) {
        row->index[axis] += axis == last ? row->count : 1;
        if (row->index[axis] < row->shape.extents[axis]) break;
        row->index[axis] = 0;
    }
    row->count = axis < 0 ? 0 : (int)MIN(row->shape.extents[last] - row->index[last], ROW_CELLS);
}

typedef struct {
    int64_t first, step;
} Run;

static Run run_of(const Row *row, int64_t offset, const int64_t *strides)
{
    for (int axis = 0; axis < row->shape.rank; axis++) offset += row->index[axis] * strides[axis];
    return (Run){offset, row->shape.rank ? strides[row->shape.rank - 1] : 0};
}

static void load_row(Type type, const Row *row, const Array *from, Bits *cells)
{
    Run run = run_of(row, from->offset, from->strides);
    for (int i = 0; i < row->count; i++) cells[i] = cell_load(type, from->cells, run.first + i * run.step);
}

static void store_row(Type type, const Row *row, const Array *to, const Bits *cells)
{
    Run run = run_of(row, to->offset, to->strides);
    for (int i = 0; i < row->count; i++) cell_store(type, to->cells, run.first + i * run.step, cells[i]);
}

void evaluate_copy(Type type, Shape shape, const Array *from, const Array *to)
{
    Bits cells[ROW_CELLS];
    int64_t size = type_size(type);
    for (Row row = first_row(shape); row.count; next_row(&row)) {
        Run source = run_of(&row, from->offset, from->strides),
            target = run_of(&row, to->offset, to->strides);
        if (source.step == 1 && target.step == 1 && type != TYPE_BOOL) {
            memmove((char *)to->cells + target.first * size, (char *)from->cells + source.first * size,
                    (size_t)(row.count * size));
        } else {
            load_row(type, &row, from, cells);
            store_row(type, &row, to, cells);
        }
    }
}

static void find_positions(const Row *row, const Selection *selection, int64_t *positions)
{
    const Window *window = selection->window;
    Run run = run_of(row, selection->array.offset + window->offset, window->strides);
    for (int i = 0; i < row->count; i++) positions[i] = run.first + i * run.step;
    for (int n = 0; n < window->lookups.count; n++) {
        Bits indices[ROW_CELLS];
        load_row(TYPE_I64, row, selection->indices[n], indices);
        for (int i = 0; i < row->count; i++)
            positions[i] += (int64_t)indices[i] * window->lookups.at[n].stride;
    }
}

void evaluate_gather(Type type, Shape shape, const Selection *from, const Array *to)
{
    Bits cells[ROW_CELLS];
    int64_t positions[ROW_CELLS];
    for (Row row = first_row(shape); row.count; next_row(&row)) {
        find_positions(&row, from, positions);
        for (int i = 0; i < row.count; i++) cells[i] = cell_load(type, from->array.cells, positions[i]);
        store_row(type, &row, to, cells);
    }
}

static Bits apply(Op op, Type type, Bits a, Bits b)
{
    return cell_apply(op, type, type, a, b, 0);
}

void evaluate_scatter(Type type, Shape shape, const Array *from, const Selection *to, bool added)
{
    Bits cells[ROW_CELLS];
    int64_t positions[ROW_CELLS];
    for (Row row = first_row(shape); row.count; next_row(&row)) {
        find_positions(&row, to, positions);
        load_row(type, &row, from, cells);
        for (int i = 0; i < row.count; i++) {
            if (added)
                cells[i] = apply(OP_ADD, type, cell_load(type, to->array.cells, positions[i]), cells[i]);
            cell_store(type, to->array.cells, positions[i], cells[i]);
        }
    }
}

void evaluate_formula(Formula formula, Shape shape, const Array *const *operands, const Array *to)
{
    Bits values[MAX_FORMULA_LINES][ROW_CELLS];
    for (Row row = first_row(shape); row.count; next_row(&row)) {
        for (int n = 0; n < formula.count; n++) {
            const FormulaLine *line = &formula.at[n];
            const int *args = line->args;
            switch (line->kind) {
            case FORMULA_OPERAND: load_row(line->type, &row, operands[args[0]], values[n]); break;
            case FORMULA_CONSTANT:
                for (int i = 0; i < row.count; i++) values[n][i] = line->bits;
                break;
            case FORMULA_APPLY:
                for (int i = 0; i < row.count; i++)
                    values[n][i] = cell_apply(line->op, formula.at[args[0]].type, line->type,
                                              values[args[0]][i], values[args[1]][i], values[args[2]][i]);
                break;
            }
        }
        store_row(LAST(formula).type, &row, to, values[formula.count - 1]);
    }
}

bool evaluate_check(const Node *check, Shape shape, const Array *from, const Array *to)
{
    Type type = check->args[0]->type;
    Bits cells[ROW_CELLS];
    for (Row row = first_row(shape); row.count; next_row(&row)) {
        load_row(type, &row, from, cells);
        for (int i = 0; i < row.count; i++) {
            int64_t index = bits_to_integer(type, cells[i]);
            if (index < -check->extent || index >= check->extent) return false;
            cells[i] = (Bits)(index < 0 ? index + check->extent : index);
        }
        store_row(TYPE_I64, &row, to, cells);
    }
    return true;
}

/* A fold works on a row of results at once. `a` and `b` locate one term of each. */
typedef struct {
    Fold fold;
    Type type;
    int count;
    const void *a_cells, *b_cells;
    Run a, b;
    int64_t position; /* of that term, in row-major order */
    Bits best_positions[ROW_CELLS];
} Terms;

static inline __attribute__((always_inline)) void fuse_products(const Terms *terms, Bits *totals)
{
    Run a = terms->a, b = terms->b;
    int count = terms->count;
#define FUSE(T, fused) \
    for (int i = 0; i < count; i++) { \
        T total = 0; \
        memcpy(&total, &totals[i], sizeof total); \
        total = fused(((const T *)terms->a_cells)[a.first + i * a.step], \
                      ((const T *)terms->b_cells)[b.first + i * b.step], total); \
        memcpy(&totals[i], &total, sizeof total); \
    }
    if (terms->type == TYPE_F32) {
        FUSE(float, fmaf)
    } else {
        FUSE(double, fma)
    }
}

#ifdef __x86_64__
/* The same loop, with the instruction in place of a call. */
__attribute__((target("fma"))) static void fuse_products_in_hardware(const Terms *terms, Bits *totals)
{
    fuse_products(terms, totals);
}
#endif

static void add_fused_terms(const Terms *terms, Bits *totals)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("fma")) {
        fuse_products_in_hardware(terms, totals);
        return;
    }
#endif
    fuse_products(terms, totals);
}

static bool beats(FoldKind kind, Type type, Bits term, Bits best)
{
    if (apply(OP_UNORDERED, type, term, best)) return apply(OP_EQ, type, best, best);
    return kind == FOLD_MAX || kind == FOLD_ARGMAX ? apply(OP_LT, type, best, term)
                                                   : apply(OP_LT, type, term, best);
}

static void add_terms(Terms *terms, Bits *totals)
{
    Type type = terms->type;
    FoldKind kind = terms->fold.kind;
    for (int i = 0; i < terms->count; i++) {
        Bits term = cell_load(type, terms->a_cells, terms->a.first + i * terms->a.step);
        if (kind == FOLD_DOT)
            term = apply(OP_MUL, type, term,
                         cell_load(type, terms->b_cells, terms->b.first + i * terms->b.step));
        if (kind < FOLD_MAX) {
            totals[i] = apply(kind == FOLD_PRODUCT ? OP_MUL : OP_ADD, type, totals[i], term);
        } else if (terms->position == 0 || beats(kind, type, term, totals[i])) {
            totals[i] = term;
            terms->best_positions[i] = (Bits)terms->position;
        }
    }
}

static void add_all_terms(Terms *terms, Shape folded, const int64_t *a_strides, const int64_t *b_strides,
                          Bits *totals)
{
    int last = folded.rank - 1;
    int64_t lanes = terms->fold.lanes, extent = last < 0 ? 1 : folded.extents[last];
    int64_t a_first = terms->a.first, b_first = terms->b.first;
    for (Row row = first_row(folded); row.count; next_row(&row)) {
        Run a = run_of(&row, a_first, a_strides), b = run_of(&row, b_first, b_strides);
        for (int i = 0; i < row.count; i++, terms->position++) {
            int64_t p = last < 0 ? 0 : row.index[last] + i;
            int64_t lane = p < (extent & -lanes) ? p & (lanes - 1) : p - (extent - lanes);
            terms->a.first = a.first + i * a.step;
            terms->b.first = b.first + i * b.step;
            if (terms->fold.fused)
                add_fused_terms(terms, totals + lane * ROW_CELLS);
            else
                add_terms(terms, totals + lane * ROW_CELLS);
        }
    }
}

void evaluate_fold(const Node *fold, const Array *a, const Array *b, Bits *totals, const Array *to)
{
    Type type = fold->args[0]->type;
    FoldKind kind = fold->fold.kind;
    int kept = fold->shape.rank, lanes = fold_order_is_free(kind, type) ? 1 : fold->fold.lanes;
    Shape folded = {fold->args[0]->shape.rank - kept, fold->args[0]->shape.extents + kept};
    Bits start = bits_of_integer(type, kind == FOLD_PRODUCT);
    Op join = kind == FOLD_PRODUCT ? OP_MUL : OP_ADD;
    for (Row row = first_row(fold->shape); row.count; next_row(&row)) {
        Terms terms = {{kind, lanes, fold->fold.fused},
                       type,
                       row.count,
                       a->cells,
                       b->cells,
                       run_of(&row, a->offset, a->strides),
                       run_of(&row, b->offset, b->strides)};
        for (int i = 0; i < lanes * ROW_CELLS; i++) totals[i] = start;
        add_all_terms(&terms, folded, a->strides + kept, b->strides + kept, totals);
        for (int half = lanes / 2 * ROW_CELLS; half >= ROW_CELLS; half /= 2)
            for (int i = 0; i < half; i++) totals[i] = apply(join, type, totals[i], totals[i + half]);
        if (kind == FOLD_MAX || kind == FOLD_MIN) /* -0.0 + 0.0 is +0.0 */
            for (int i = 0; i < row.count; i++) totals[i] = apply(OP_ADD, type, totals[i], 0);
        store_row(fold->type, &row, to, kind >= FOLD_ARGMAX ? terms.best_positions : totals);
    }
}
