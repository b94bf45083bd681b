/* Nests are built in three steps, which share these records.
 *
 * 1. survey.c walks the graph forwards and notes what each node is like.
 * 2. group.c walks it backwards. When it reaches a node all its uses are known, so it can tell whether
 *    they compute it where they need it, or some group stores it. A group is a nest to be.
 * 3. nests.c puts the groups in order and finds memory for each stored value, and express.c writes each
 *    group's expressions. */
#ifndef KILN_GEN_NESTS_GROUP_H
#define KILN_GEN_NESTS_GROUP_H

#include "gen/nests/site.h"
#include "ir/nest.h"

#define ALL_AXES UINT64_MAX

typedef struct Value Value;
typedef struct Use Use;
typedef LIST(Value *) Values;
typedef LIST(Use *) Uses;

/* Memory for arrays of one shape, which hold it one after another. */
typedef struct {
    const Buffer *buffer;
    int64_t offset;
    const int64_t *strides;
    Value *tenant;
    bool promised;   /* something must be left here: it is an argument, a loop's state or a piece */
    Value *assembly; /* a piece lies in `window` of this value, wherever that will be */
    Window window;
    int nesting; /* of pieces in pieces */
} Slot;

/* A group needs a value: at a site, or with none, as a whole array in memory. */
struct Use {
    Value *value;
    const Site *site;
    Group *reader;     /* that group, or the loop around it that is in the value's scope */
    const Site *inner; /* if it is computed on the spot, where its operands are needed */
    int number, expr;
};

/* A node's array, or a copy of one that has to be in a given slot. */
struct Value {
    const Node *node;
    Shape shape;
    const GraphLoop *scope;

    /* From the survey. */
    int users;
    Value *kin;       /* leads to one of all the values that one nest might well compute together */
    bool flat;        /* pointwise work on operands that can be read in any shape */
    bool after_fold;  /* pointwise work joins it to a fold, */
    bool ends_fold;   /* and nothing else needs the steps between: a natural epilogue */
    bool on_fill;     /* a filled array, or plain writes that follow one another over it */
    bool early;       /* small integer work on arguments, which can be done before all else, */
    bool from_caller; /* and not on constants alone */

    /* From grouping. */
    Uses uses;
    bool apart;        /* it gets no place in its users' nests */
    Value *overwriter; /* an update that would like its memory */
    Slot *wish;        /* where it, or an update of it, has to end up */
    Group *group;      /* that stores it, if any does */
    Use *source;       /* what is stored, */
    const Site *site;  /* and where; with no site, nothing is kept */
    uint64_t axes;     /* those that take up memory */
    Value *base;       /* what an update or a loop's state starts as */
    bool added;

    /* From ordering. */
    Slot *slot;
    Slot *dense;  /* a row-major copy, for sites that are not affine in the slot */
    bool pinned;  /* it has become part of an assembly */
    bool hurried; /* its readers have been asked to go before its overwriter */
};

typedef enum {
    GROUP_NEST,
    GROUP_ASSEMBLY, /* an array whose pieces other groups store */
    GROUP_LOOP,     /* it stores its final states */
    GROUP_END,      /* of the kernel or of a pass */
} GroupKind;

struct Group {
    GroupKind kind;
    const GraphLoop *scope;
    int depth;  /* greater than that of any group that needs it, except that an assembly may tie */
    Uses reads; /* of values that other groups store */
    Values stores;
    Values owed; /* values that must be in the slots they wish for when it is done */

    const Site *points; /* NEST */
    const Node *fold;

    const GraphLoop *loop; /* LOOP */
    Group *end;
    Counter counter;

    bool started, done;
};

typedef struct {
    Job *job;
    const Graph *graph;
    Value *values; /* by node */
    Slot *arguments;
    Map uses, loops, groups;
    int use_count;
    Group *end;
    bool checks_only; /* nothing is wanted but the early checks */
} Grouping;

static inline Value *value_of(const Grouping *g, const Node *node)
{
    return &g->values[node->id];
}

static inline bool is_early_check(const Value *value)
{
    return value->node->kind == NODE_CHECK && value->early && value->from_caller;
}

void survey_graph(Grouping *g);
Value *kin_of(Value *value);

void form_groups(Grouping *g);
Use *find_use(const Grouping *g, const Node *node, const Site *site);

/* Where a site is in a slot's buffer. False if that is not affine. */
bool locate(Job *job, const Site *site, Shape shape, const Slot *slot, Position *position);
/* Every value that the group reads or stores has its slot. */
Nest *express_group(const Grouping *g, const Group *group);
Nest *express_copy(Job *job, const Value *value, const Slot *from, const Slot *to);

#endif
