/* matmul and einsum. Each axis of an operand has a label, and a contraction of two operands is a DOT of two
 * views that have an axis for every label: first the kept ones, then the summed ones. einsum contracts its
 * operands in pairs, in the order that takes the fewest multiplications. */
#include "gen/front/array.h"
#include "gen/front/library.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum {
    LETTERS = 128,            /* a letter's name is its code, and those of the axes of `...` follow */
    MOST_TO_ORDER_FULLY = 10, /* more operands than this are first paired greedily */
};

typedef uint64_t LabelSet;

typedef struct {
    int count;
    uint8_t at[MAX_AXES];
} Labels;

typedef struct {
    Node *node;
    Labels labels;
    LabelSet varies; /* the labels along which it is not merely broadcast */
} Factor;

typedef struct {
    Evaluator *ev;
    int64_t extents[MAX_AXES]; /* by label */
    int names[MAX_AXES], label_count;
    LIST(Factor) factors;
    Labels output;
} Product;

static LabelSet only(int label)
{
    return (LabelSet)1 << label;
}

static void append(Labels *labels, int label)
{
    labels->at[labels->count++] = (uint8_t)label;
}

static LabelSet set_of(Labels labels)
{
    LabelSet set = 0;
    for (int i = 0; i < labels.count; i++) set |= only(labels.at[i]);
    return set;
}

/* Appends those of `from` that are in `wanted` and not yet there. */
static void append_some(Labels *labels, Labels from, LabelSet wanted)
{
    for (int i = 0; i < from.count; i++)
        if (wanted & ~set_of(*labels) & only(from.at[i])) append(labels, from.at[i]);
}

static double cells_of(const Product *product, LabelSet set)
{
    double cells = 1;
    for (; set; set &= set - 1) cells *= (double)product->extents[__builtin_ctzll(set)];
    return cells;
}

/* The shape and strides of a view with an axis for each of `labels`. Repeated labels make a diagonal. */
static Shape arrange(const Product *product, const Factor *factor, const int64_t *own_strides, Labels labels,
                     int64_t *strides)
{
    int64_t *extents = NEW_ARRAY(product->ev->job, int64_t, labels.count);
    for (int i = 0; i < labels.count; i++) {
        extents[i] = product->extents[labels.at[i]];
        strides[i] = 0;
        for (int axis = 0; axis < factor->labels.count; axis++)
            if (factor->labels.at[axis] == labels.at[i] && factor->node->shape.extents[axis] > 1)
                strides[i] += own_strides[axis];
    }
    return (Shape){labels.count, extents};
}

static Node *arranged(const Product *product, const Factor *factor, Labels labels)
{
    int64_t dense[MAX_AXES], strides[MAX_AXES];
    Shape shape = arrange(product, factor, row_major_strides(factor->node->shape, dense), labels, strides);
    return graph_view(graph_of(product->ev), factor->node, shape, (Window){0, strides});
}

/* Sums `a`, or its products with `b`, over all labels but `kept`, in the order of their first use. */
static Factor contract(const Product *product, const Factor *a, const Factor *b, Labels kept)
{
    Evaluator *ev = product->ev;
    Labels all = kept;
    append_some(&all, a->labels, a->varies);
    if (b) append_some(&all, b->labels, b->varies);
    if (!(cells_of(product, set_of(all)) < 0x1p62))
        refuse(ev, "this product has more terms than the limit of 2^62");
    spend_operation(ev);
    Node *left = arranged(product, a, all), *right = b ? arranged(product, b, all) : NULL, *result = left;
    Graph *graph = graph_of(ev);
    int summed = all.count - kept.count;
    if (summed || (b && graph->sequential))
        result = new_fold(ev, b ? FOLD_DOT : FOLD_SUM, summed, left, right);
    else if (b)
        result = apply(ev, OP_MUL, left, right);
    check_shape(ev, result->type, result->shape);
    return (Factor){result, kept, set_of(kept)};
}

/* The graph has no arithmetic on bools, so they are counted instead. */
static Type arithmetic_type(Type type)
{
    return type == TYPE_BOOL ? TYPE_F32 : type;
}

Value matmul(Evaluator *ev, Value left, Value right)
{
    Value operands[] = {left, right};
    Type type = promote(ev, operands, 2);
    Factor a = {to_node(ev, operands[0], arithmetic_type(type))},
           b = {to_node(ev, operands[1], arithmetic_type(type))};
    Shape p = a.node->shape, q = b.node->shape;
    Shape p_batch = {MAX(p.rank - 2, 0), p.extents}, q_batch = {MAX(q.rank - 2, 0), q.extents};
    Product product = {ev};
    int batch = 0;
    if (!p.rank || !q.rank || p.extents[p.rank - 1] != q.extents[q_batch.rank] ||
        !broadcast_into(product.extents, &batch, p_batch) ||
        !broadcast_into(product.extents, &batch, q_batch))
        refuse(ev, "the shapes %s and %s cannot be multiplied as matrices", describe_shape(ev, p),
               describe_shape(ev, q));

    int row = batch, column = batch + 1, inner = batch + 2;
    for (int label = 0; label < batch; label++) {
        append(&product.output, label);
        if (label >= batch - p_batch.rank) append(&a.labels, label);
        if (label >= batch - q_batch.rank) append(&b.labels, label);
    }
    if (p.rank > 1) {
        product.extents[row] = p.extents[p.rank - 2];
        append(&a.labels, row);
        append(&product.output, row);
    }
    product.extents[inner] = p.extents[p.rank - 1];
    append(&a.labels, inner);
    append(&b.labels, inner);
    a.varies = only(inner);
    if (q.rank > 1) {
        product.extents[column] = q.extents[q.rank - 1];
        append(&b.labels, column);
        append(&product.output, column);
    }
    return new_result(ev, convert(ev, contract(&product, &a, &b, product.output).node, type), operands,
                      batch ? 2 : 0);
}

/* -1 if no operand has it. */
static int label_named(const Product *product, int name)
{
    for (int label = 0; label < product->label_count; label++)
        if (product->names[label] == name) return label;
    return -1;
}

/* The names in one term of the subscripts, where `...` stands for as many as make `rank` in all. */
static int read_names(Evaluator *ev, const char *term, const char *end, int rank, int dots_rank, int *names)
{
    int count = 0, dots = -1;
    for (const char *at = term; at < end; at++) {
        if (dots < 0 && starts_with(at, "...")) {
            dots = count;
            at += 2;
        } else if ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z') {
            if (count == MAX_RANK)
                refuse(ev, "a term has more subscripts than the limit on rank, %d", MAX_RANK);
            names[count++] = (unsigned char)*at;
        } else if (*at != ' ') {
            refuse(ev, "subscripts are letters, with at most one '...' in a term");
        }
    }
    if (dots < 0) return count;
    int spare = rank < 0 ? dots_rank : MAX(rank - count, 0);
    memmove(names + dots + spare, names + dots, (size_t)(count - dots) * sizeof *names);
    for (int i = 0; i < spare; i++) names[dots + i] = LETTERS + spare - 1 - i;
    return count + spare;
}

static void add_factor(Product *product, const char *term, const char *end, Node *node)
{
    Evaluator *ev = product->ev;
    Factor factor = {node};
    Shape shape = node->shape;
    int names[2 * MAX_RANK];
    if (read_names(ev, term, end, shape.rank, 0, names) != shape.rank)
        refuse(ev, "the subscripts '%.*s' do not fit the shape %s", (int)(end - term), term,
               describe_shape(ev, shape));
    for (int axis = 0; axis < shape.rank; axis++) {
        int label = label_named(product, names[axis]);
        if (label < 0) {
            if (product->label_count == MAX_AXES)
                refuse(ev, "there are more subscripts than the limit of %d", MAX_AXES);
            product->names[label = product->label_count++] = names[axis];
            product->extents[label] = 1;
        }
        int64_t own = shape.extents[axis], *extent = &product->extents[label];
        bool clashes = own != 1 && *extent != 1 && own != *extent;
        for (int other = 0; other < axis; other++)
            clashes |= names[other] == names[axis] && shape.extents[other] != own;
        if (clashes) {
            Text others = {ev->job};
            EACH(other, product->factors) put(&others, "%s and ", describe_shape(ev, other->node->shape));
            refuse(ev, "the shapes %s%s disagree about axis %d of '%.*s'", text_string(&others),
                   describe_shape(ev, shape), axis, (int)(end - term), term);
        }
        if (own != 1) *extent = own;
        append(&factor.labels, label);
    }
    PUSH(ev->job, product->factors, factor);
}

/* Without an arrow: the axes of `...`, then the letters that appear once, in the order of their codes. */
static void read_output(Product *product, const char *subscripts, const char *arrow)
{
    int dots_rank = 0, names[MAX_RANK + LETTERS], count = 0;
    while (label_named(product, LETTERS + dots_rank) >= 0) dots_rank++;
    const char *term = arrow ? arrow + 2 : "...";
    count = read_names(product->ev, term, term + strlen(term), -1, dots_rank, names);
    for (int name = 'A'; !arrow && name <= 'z'; name++)
        if (strchr(subscripts, name) && strchr(subscripts, name) == strrchr(subscripts, name))
            names[count++] = name;
    if (dots_rank && !strstr(term, "...")) refuse(product->ev, "the result needs a '...' too");
    for (int i = 0; i < count; i++) {
        int label = label_named(product, names[i]);
        if (label < 0 || set_of(product->output) & only(label))
            refuse(product->ev, "the result's subscript '%c' is %s", names[i],
                   label < 0 ? "in no operand" : "there twice");
        append(&product->output, label);
    }
}

/* Contracts `a`, with `b` if there is one, keeping the labels that the rest of the product needs. */
static Factor contract_keeping(const Product *product, const Factor *a, const Factor *b, LabelSet needed)
{
    Labels kept = {0};
    if (b) append_some(&kept, a->labels, needed & a->varies & b->varies);
    append_some(&kept, a->labels, needed & a->varies);
    if (b) append_some(&kept, b->labels, needed & b->varies);
    return contract(product, a, b, kept);
}

static LabelSet needed_apart_from(const Product *product, int first, int second)
{
    LabelSet needed = set_of(product->output);
    spend_effort(product->ev, product->factors.count / 8);
    for (int i = 0; i < product->factors.count; i++)
        if (i != first && i != second) needed |= product->factors.at[i].varies;
    return needed;
}

static void merge_pair(Product *product, int first, int second)
{
    Factor *factors = product->factors.at;
    assert(factors && first < second);
    factors[first] = contract_keeping(product, &factors[first], &factors[second],
                                      needed_apart_from(product, first, second));
    memmove(factors + second, factors + second + 1,
            (size_t)(--product->factors.count - second) * sizeof *factors);
}

static void merge_cheapest_pair(Product *product)
{
    int first = 0, second = 1;
    double least = INFINITY;
    for (int j = 1; j < product->factors.count; j++)
        for (int i = 0; i < j; i++) {
            double cost = cells_of(product, product->factors.at[i].varies | product->factors.at[j].varies);
            if (cost >= least) continue;
            least = cost;
            first = i;
            second = j;
        }
    spend_effort(product->ev, (int64_t)product->factors.count * product->factors.count / 8);
    merge_pair(product, first, second);
}

/* The best way to contract a subset of the factors, which is a set of bits. */
typedef struct {
    LabelSet labels, kept;
    double cost;
    int left; /* the subset to contract with the rest of this one */
} Subset;

static Factor contract_subset(const Product *product, const Subset *subsets, int subset, bool is_all)
{
    int left = subsets[subset].left;
    if (!left) return product->factors.at[__builtin_ctz((unsigned)subset)];
    Factor a = contract_subset(product, subsets, left, false),
           b = contract_subset(product, subsets, subset ^ left, false);
    return is_all ? contract(product, &a, &b, product->output)
                  : contract_keeping(product, &a, &b, subsets[subset].kept);
}

static Factor contract_in_best_order(const Product *product)
{
    int all = (1 << product->factors.count) - 1;
    Subset *subsets = NEW_ARRAY(product->ev->job, Subset, all + 1);
    for (int s = 1; s <= all; s++)
        subsets[s].labels =
            subsets[s & (s - 1)].labels | product->factors.at[__builtin_ctz((unsigned)s)].varies;
    for (int s = 1; s <= all; s++) {
        Subset *subset = &subsets[s];
        subset->kept = subset->labels & (subsets[all ^ s].labels | set_of(product->output));
        spend_effort(product->ev, 1 << __builtin_popcount((unsigned)s));
        /* The left part has the first factor. Ties go to the order from left to right. */
        for (int right = s & (s - 1); right; right = (right - 1) & s & (s - 1)) {
            const Subset *a = &subsets[s ^ right], *b = &subsets[right];
            double cost = a->cost + b->cost + cells_of(product, a->kept | b->kept);
            bool is_last_alone = right == 1 << (31 - __builtin_clz((unsigned)s));
            if (subset->left && (cost > subset->cost || (cost == subset->cost && !is_last_alone))) continue;
            subset->cost = cost;
            subset->left = s ^ right;
        }
    }
    return contract_subset(product, subsets, all, true);
}

static Node *contract_all(Product *product)
{
    /* An empty sum is 0 even beside a NaN, so it cannot be taken first and then multiplied. */
    if (cells_of(product, (only(product->label_count) - 1) & ~set_of(product->output)) == 0) {
        int64_t unused[MAX_AXES];
        Shape shape = arrange(product, &(Factor){0}, NULL, product->output, unused);
        check_shape(product->ev, product->factors.at->node->type, shape);
        return graph_filled(graph_of(product->ev), product->factors.at->node->type, shape, 0);
    }
    if (product->factors.count == 1)
        return contract(product, product->factors.at, NULL, product->output).node;
    bool sequential = graph_of(product->ev)->sequential;
    for (int i = 0; i < product->factors.count && !sequential; i++) {
        Factor *factor = &product->factors.at[i];
        LabelSet needed = needed_apart_from(product, i, i);
        if (factor->varies & ~needed) *factor = contract_keeping(product, factor, NULL, needed);
    }
    while (sequential && product->factors.count > 2) merge_pair(product, 0, 1);
    while (product->factors.count > MOST_TO_ORDER_FULLY) merge_cheapest_pair(product);
    return contract_in_best_order(product).node;
}

static Value builtin_einsum(Evaluator *ev, Value *args)
{
    const char *subscripts = to_string(ev, args[0], "the first argument"), *arrow = strstr(subscripts, "->");
    const char *term = subscripts, *inputs_end = arrow ? arrow : subscripts + strlen(subscripts);
    Values operands = args[1].sequence->items;
    EACH(operand, operands) *operand = (Value){VALUE_ARRAY, .array = to_array(ev, *operand)};
    Type type = promote(ev, operands.at, operands.count);
    Product *product = NEW(ev->job, Product);
    product->ev = ev;
    for (int i = 0; i < operands.count && term <= inputs_end; i++) {
        const char *end = term + strcspn(term, ",");
        add_factor(product, term, MIN(end, inputs_end), to_node(ev, operands.at[i], arithmetic_type(type)));
        term = MIN(end, inputs_end) + 1;
    }
    if (term <= inputs_end || product->factors.count != operands.count)
        refuse(ev, "'%s' does not have a term for each of %d operands", subscripts, operands.count);
    read_output(product, subscripts, arrow);
    EACH(factor, product->factors)
        for (int axis = 0; axis < factor->labels.count; axis++) {
            int label = factor->labels.at[axis];
            if (factor->node->shape.extents[axis] == product->extents[label]) factor->varies |= only(label);
        }

    if (operands.count == 1 && product->output.count == product->label_count && product->label_count) {
        const Array *array = operands.at[0].array; /* with nothing to sum, NumPy gives a view */
        int64_t strides[MAX_AXES];
        Shape shape = arrange(product, product->factors.at, array->window.strides, product->output, strides);
        return restrided_view(ev, array, shape, strides);
    }
    Node *total = contract_all(product);
    /* With nothing to sum NumPy still adds to +0.0, which a product of -0.0 shows. */
    if (operands.count > 1 && total->kind == NODE_POINTWISE && total->op == OP_MUL && type_is_float(type))
        total = apply(ev, OP_ADD, total, filled_like(ev, total, 0));
    Value result = new_result(ev, convert(ev, total, type), NULL, 0);
    result.array->storage->row_major = product->output.count <= 1;
    return result;
}

const Builtin product_builtins[] = {
    {"einsum", "subscripts *operands optimize=", builtin_einsum},
    {0},
};
