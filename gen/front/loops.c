/* Turns a `for` into one loop of the graph, when that gives the same bits as unrolling it.
 *
 * The body is run once, with a counter that varies. At first nothing is taken to change from pass to pass.
 * Whatever the body then turns out to write or rebind becomes a state of the loop, the graph is cut back,
 * and the body runs again, until the guess holds. If the body fails (it needed the counter's value, say, or
 * a variable changed type) one pass is peeled off and the rest tried again, and in the end all are unrolled,
 * which reports any real mistake.
 *
 * Code after the loop may also need more than it left: a temporary's last value, a number, or the right to
 * write an array that might alias another. Then the loop is marked, and the kernel is traced again. */
#include "gen/front/loops.h"

#include "gen/front/python.h"

enum {
    FEWEST_PASSES = 5,
    FEWEST_IN_PRELUDE = 9,
    MOST_PEELED = 2,
    SMALL_WORK = 128, /* a loop of fewer operations in all is better unrolled, since they then fuse */
    PRODUCT_WORK = 16,
};

#define MOST_PASSES ((int64_t)1 << 32)

typedef enum { TREAT_ROLL, TREAT_KEEP_TEMPORARIES, TREAT_UNROLL } Treatment;

/* Stands in a variable, to find out whether it is read. */
struct Watch {
    Value value;
    bool read;
    const RolledLoop *lost_in; /* the loop that dropped the variable's last value */
};

typedef enum {
    CHANGE_NONE,
    CHANGE_TEMPORARY, /* assigned in each pass before it is read */
    CHANGE_STEP,      /* an integer that grows by `step` */
    CHANGE_STATE,     /* carried by the graph's loop, in `slot` */
    CHANGE_PARTS,     /* a tuple */
} Change;

/* A guess at how a variable, or a part of one, changes in a pass. */
typedef struct Guess Guess;
struct Guess {
    Change change;
    Value before, inside, after; /* the loop, the start of a pass, and its end */
    int64_t step;
    int slot;
    Guess *parts;
};

typedef struct {
    Evaluator *ev;
    const Statement *statement;
    Value iterable, count;
    int64_t peeled;
    Treatment treatment;
    Value *saved; /* the variables, as `guesses` */
    Guess *guesses;
    LIST(Storage *) states; /* which take the loop's first slots */
    Map holders; /* from a storage that ends a pass, to the storage that stands for it after the loop */
    RolledLoop *loop;
    Value counter;
    int first_node;
    bool settled;
} Roller;

static _Noreturn void reconsider(Evaluator *ev, const RolledLoop *loop, Treatment treatment)
{
    *map_pointer_slot(ev->job, &ev->loop_treatments, loop->statement) = CLONE(ev->job, &treatment, 1);
    ev->trace_again = true;
    fail(ev->job, NOWHERE, "a loop must be traced again");
}

static Treatment treatment_of(const Evaluator *ev, const Statement *statement)
{
    const Treatment *treatment = map_find_pointer(&ev->loop_treatments, statement);
    return treatment ? *treatment : TREAT_ROLL;
}

void need_number(Evaluator *ev, const Varying *varying)
{
    if (!is_open_ended(varying) && !varying->origin->open) reconsider(ev, varying->origin, TREAT_UNROLL);
    refuse(ev, "this needs a number that is known only at run time: shapes are fixed, and to choose between "
               "values use where(condition, a, b)");
}

Value read_variable(Evaluator *ev, Value slot, const char *name)
{
    for (; slot.kind == VALUE_WATCHED; slot = slot.watch->value) {
        slot.watch->read = true;
        const RolledLoop *loop = slot.watch->lost_in;
        if (!loop) continue;
        if (treatment_of(ev, loop->statement) == TREAT_ROLL) reconsider(ev, loop, TREAT_KEEP_TEMPORARIES);
        if (!loop->graph_loop->limit) reconsider(ev, loop, TREAT_UNROLL);
        refuse(ev,
               "'%s' is assigned in a loop that may have no passes: give it a value of the same type and "
               "shape before the loop",
               name);
    }
    return slot;
}

static void refuse_if_pinned(Evaluator *ev, const Storage *storage)
{
    if (!storage->pinned_by) return;
    if (!storage->pinned_by->graph_loop->limit) reconsider(ev, storage->pinned_by, TREAT_UNROLL);
    refuse(ev,
           "after a loop of run-time length, this array may or may not share its cells with another, so it "
           "cannot be written: assign a copy() in the loop");
}

void note_write(Evaluator *ev, Storage *storage)
{
    refuse_if_pinned(ev, storage);
    RolledLoop *loop = ev->at.loop;
    if (!loop) return;
    const Storage *family = storage->family;
    if (family && family->born < loop->born)
        refuse(ev, "a loop of run-time length cannot write an array that a reshape may have aliased");
    if (storage->born > loop->born) return;
    if (first_time(map_pointer_slot(ev->job, &loop->written, storage)))
        PUSH(ev->job, loop->writes, (Write){storage, *storage});
}

static Value unwatched(Value value)
{
    while (value.kind == VALUE_WATCHED && !value.watch->lost_in) value = value.watch->value;
    return value;
}

static Value watched(Evaluator *ev, Watch watch)
{
    return (Value){VALUE_WATCHED, .watch = CLONE(ev->job, &watch, 1)};
}

static bool is_run_time(const Roller *roller)
{
    return roller->count.kind == VALUE_VARYING;
}

static Value *variable(const Roller *roller, int position)
{
    return &roller->ev->at.scope->slots[roller->statement->rebound.at[position]];
}

static Node *node_of(Evaluator *ev, Value value)
{
    return is_number(value) ? to_node(ev, value, number_type(value)) : read_array(ev, value.array);
}

/* A value of the same sort as `model`. */
static Value holding(const Roller *roller, Value model, Node *node)
{
    if (is_number(model)) return new_varying(roller->ev, node, roller->loop);
    return model.array->scalar ? new_result(roller->ev, node, NULL, 0) : new_array(roller->ev, node);
}

static Value stepped(Evaluator *ev, const Guess *guess, Value passes)
{
    return binary(ev, OPERATOR_ADD, guess->before, binary(ev, OPERATOR_MUL, passes, INT_VALUE(guess->step)));
}

static Value each_part(Roller *roller, const Guess *guess, Value (*find)(Roller *, Guess *))
{
    Values items = items_of(roller->ev, guess->before);
    for (int i = 0; i < items.count; i++) items.at[i] = find(roller, &guess->parts[i]);
    return new_sequence(roller->ev, VALUE_TUPLE, items);
}

static Value value_inside(Roller *roller, Guess *guess)
{
    Evaluator *ev = roller->ev;
    guess->inside = guess->before;
    if (guess->change == CHANGE_STEP) guess->inside = stepped(ev, guess, roller->counter);
    if (guess->change == CHANGE_PARTS) guess->inside = each_part(roller, guess, value_inside);
    if (guess->change == CHANGE_STATE) {
        Node *carried = graph_carry(graph_of(ev), roller->loop->graph_loop, node_of(ev, guess->before));
        guess->slot = carried->slot;
        guess->inside = holding(roller, guess->before, carried);
        if (guess->inside.kind == VALUE_ARRAY) {
            guess->inside.array->storage->row_major = carried->shape.rank <= 1;
            guess->inside.array->storage->read_only = "a loop of run-time length both rebinds and writes it";
        }
    }
    return guess->inside;
}

static bool is_same(Value a, Value b)
{
    return a.kind == b.kind && a.integer == b.integer;
}

static bool same_sort(Value a, Value b)
{
    if (is_number(a) && is_number(b)) return number_type(a) == number_type(b);
    return a.kind == VALUE_ARRAY && b.kind == VALUE_ARRAY && array_type(a.array) == array_type(b.array) &&
           same_shape(a.array->shape, b.array->shape) && a.array->scalar == b.array->scalar;
}

static bool is_integral(Value value)
{
    return is_number(value) && number_type(value) == TYPE_I64;
}

/* Whether the array that a variable ends a pass with is written by the loop, through any name. */
static bool is_written(const Roller *roller, Value value)
{
    return value.kind == VALUE_ARRAY && map_find_pointer(&roller->loop->written, value.array->storage);
}

static void revise(Roller *roller, Guess *guess, Change change)
{
    guess->change = change;
    roller->settled = false;
}

/* What a state starts as, where it was first a number or missing. */
static Value start_like(Roller *roller, Value start, Value after)
{
    Evaluator *ev = roller->ev;
    if (is_number(after))
        return number_in_cell(number_type(after), &(Bits){bits_of_number(ev, number_type(after), start)}, 0);
    Array *array = duplicate(ev->job, after.array, 1, sizeof *array);
    Type type = array_type(array);
    /* Its node must outlive the cutting back, so it is kept with the constants of the top level. */
    Node *node = graph_filled(ev->top_level.graph, type, array->shape, bits_of_number(ev, type, start));
    array->storage = CLONE(ev->job, (&(Storage){node, &ev->top_level}), 1);
    array->window =
        (Window){0, row_major_strides(array->shape, NEW_ARRAY(ev->job, int64_t, array->shape.rank))};
    return (Value){VALUE_ARRAY, .array = array};
}

static void check_guess(Roller *roller, Guess *guess, Value after, bool read);

static void check_parts(Roller *roller, Guess *guess, bool read)
{
    Values before = guess->before.sequence->items;
    guard_stack(roller->ev->job, &roller->ev->stack, roller->ev->at.place);
    spend_effort(roller->ev, before.count);
    if (guess->change != CHANGE_PARTS) {
        revise(roller, guess, CHANGE_PARTS);
        guess->parts = NEW_ARRAY(roller->ev->job, Guess, before.count);
        for (int i = 0; i < before.count; i++)
            guess->parts[i] = (Guess){.before = before.at[i], .inside = before.at[i]};
    }
    for (int i = 0; i < before.count; i++)
        check_guess(roller, &guess->parts[i], guess->after.sequence->items.at[i], read);
}

/* Returns whether a step explains how an integer changed. */
static bool check_step(Roller *roller, Guess *guess)
{
    if (!is_integral(guess->before) || !is_integral(guess->after) || guess->change == CHANGE_STATE)
        return false;
    Value step = binary(roller->ev, OPERATOR_SUB, guess->after, guess->inside);
    if (step.kind != VALUE_INT || (guess->change == CHANGE_STEP && step.integer != guess->step)) return false;
    if (guess->change != CHANGE_STEP) revise(roller, guess, CHANGE_STEP);
    guess->step = step.integer;
    return true;
}

static void check_state(Roller *roller, Guess *guess, bool read)
{
    Evaluator *ev = roller->ev;
    Value before = guess->before, after = guess->after;
    bool plain_start = is_number(before) && before.kind != VALUE_VARYING;
    if (!same_sort(before, after)) {
        /* With no pass to peel, a number can only be widened to what it becomes. */
        bool widens = is_run_time(roller) && plain_start && guess->change != CHANGE_STATE;
        if (is_number(after) && is_number(before))
            widens = is_run_time(roller) && plain_start && number_type(after) > number_type(before);
        if ((!is_number(after) && after.kind != VALUE_ARRAY) || !(widens || (!read && !is_run_time(roller))))
            refuse(ev,
                   "a variable is %s before this loop and %s after a pass, but in a loop of run-time length "
                   "it must keep its type and shape",
                   describe(ev, before), describe(ev, after));
        guess->before = start_like(roller, widens ? before : INT_VALUE(0), after);
        roller->settled = false;
    }
    if (read && is_integral(after) && !is_run_time(roller)) refuse(ev, "this integer might outgrow 64 bits");
    if ((read && is_written(roller, before)) || is_written(roller, after))
        refuse(ev, "a loop of run-time length rebinds a variable to or from an array that it also writes: "
                   "use copy()");
    /* What pins the state in a pass pins the array that the first pass starts with. */
    if (guess->inside.kind == VALUE_ARRAY && guess->inside.array->storage->pinned_by == roller->loop &&
        before.kind == VALUE_ARRAY && before.array->storage->trace == ev->trace)
        before.array->storage->pinned_by = roller->loop;
    if (guess->change == CHANGE_STATE && roller->settled)
        roller->loop->graph_loop->states.at[guess->slot].next = node_of(ev, after);
    else
        revise(roller, guess, CHANGE_STATE);
}

static void check_guess(Roller *roller, Guess *guess, Value after, bool read)
{
    Value before = guess->before;
    guess->after = after;
    if (guess->change == CHANGE_NONE && is_same(after, before)) return;
    if (before.kind == VALUE_TUPLE && after.kind == VALUE_TUPLE &&
        before.sequence->items.count == after.sequence->items.count)
        check_parts(roller, guess, read);
    else if (guess->change == CHANGE_PARTS || !check_step(roller, guess))
        check_state(roller, guess, read);
}

static void check_variable(Roller *roller, Guess *guess, Value slot, const Watch *watch)
{
    Value after = unwatched(slot);
    if (guess->change <= CHANGE_TEMPORARY && !watch->read && !is_same(after, guess->before)) {
        bool can_keep = is_run_time(roller)
                            ? guess->before.kind != VALUE_UNSET && guess->before.kind != VALUE_WATCHED
                            : after.kind == VALUE_ARRAY || after.kind == VALUE_VARYING;
        guess->change = CHANGE_TEMPORARY;
        guess->after = after;
        if (roller->treatment == TREAT_ROLL || !can_keep || after.kind == VALUE_WATCHED) return;
    }
    /* A variable that an inner loop dropped is wanted after all. */
    check_guess(roller, guess,
                is_same(after, guess->before) ? after : read_variable(roller->ev, after, "a variable"),
                watch->read);
}

static void run_pass(Roller *roller)
{
    Evaluator *ev = roller->ev;
    const Statement *statement = roller->statement;
    int variables = statement->rebound.count;
    Node *limit = is_run_time(roller) ? roller->count.varying->node : NULL;
    GraphLoop *outer = ev->at.loop ? ev->at.loop->graph_loop : NULL;
    RolledLoop *loop = roller->loop = NEW(ev->job, RolledLoop);
    *loop = (RolledLoop){statement, ev->at.loop, .born = ev->clock++, .open = true};
    loop->graph_loop =
        graph_open_loop(graph_of(ev), outer, limit ? 0 : roller->count.integer - roller->peeled, limit);
    ev->at.loop = loop;
    roller->counter = counter_of(ev, loop);
    spend_effort(ev, variables);

    for (int slot = 0; slot < roller->states.count; slot++)
        graph_carry(graph_of(ev), loop->graph_loop, roller->states.at[slot]->node);
    Watch **watches = NEW_ARRAY(ev->job, Watch *, variables);
    for (int i = 0; i < variables; i++) {
        Value inside = value_inside(roller, &roller->guesses[i]);
        *variable(roller, i) =
            watched(ev, (Watch){roller->guesses[i].change <= CHANGE_TEMPORARY ? roller->saved[i] : inside});
        watches[i] = variable(roller, i)->watch;
    }
    for (int slot = 0; slot < roller->states.count; slot++)
        set_contents(ev, roller->states.at[slot], loop->graph_loop->states.at[slot].carried);

    Value position = binary(ev, OPERATOR_ADD, roller->counter, INT_VALUE(roller->peeled));
    assign(ev, statement->targets.at[0], item_at(ev, roller->iterable, position));
    Flow flow = run_block(ev, statement->body);
    if (!ev->at.scope->in_prelude) ev->at.place = statement->place;
    if (flow == FLOW_BREAK || flow == FLOW_RETURN)
        refuse(ev, "a loop of run-time length cannot be left early");

    roller->settled = loop->writes.count == roller->states.count;
    for (int i = roller->states.count; i < loop->writes.count; i++)
        PUSH(ev->job, roller->states, loop->writes.at[i].storage);
    for (int i = 0; i < variables; i++)
        check_variable(roller, &roller->guesses[i], *variable(roller, i), watches[i]);
    for (int slot = 0; roller->settled && slot < roller->states.count; slot++) {
        const Storage *storage = roller->states.at[slot];
        refuse_if_pinned(ev, storage);
        if (storage->family)
            refuse(ev, "a loop of run-time length cannot write an array that a reshape may have aliased");
        loop->graph_loop->states.at[slot].next = storage->node;
    }
}

/* Takes back a pass's writes and assignments. */
static void leave_pass(Roller *roller, Standing standing)
{
    roller->ev->at = standing;
    roller->loop->open = false;
    EACH(append, roller->loop->appends) append->list->growing = false;
    EACH(write, roller->loop->writes) *write->storage = write->before;
    for (int i = 0; i < roller->statement->rebound.count; i++) *variable(roller, i) = roller->saved[i];
}

static void cut_back(const Roller *roller)
{
    Trace *trace = roller->ev->trace;
    trace->graph->nodes.count = roller->first_node;
    trace->weights.count = MIN(trace->weights.count, roller->first_node);
}

/* Short loops fuse better unrolled, and a loop that only builds constants must leave constants. */
static bool is_worthwhile(const Roller *roller)
{
    const GraphLoop *loop = roller->loop->graph_loop;
    Nodes nodes = roller->ev->trace->graph->nodes;
    int64_t work = 0;
    for (int id = roller->first_node; id < nodes.count; id++) {
        const Node *node = nodes.at[id];
        if (node->kind == NODE_FINAL || node->kind == NODE_FOLD) work += PRODUCT_WORK;
        work += node->kind == NODE_POINTWISE || node->kind == NODE_UPDATE;
    }
    bool computes = false;
    EACH(state, loop->states) computes |= depends_on_arguments(roller->ev, state->next);
    return loop->limit || (computes && work * loop->count > SMALL_WORK);
}

static void try_pass(Job *job, void *roller)
{
    (void)job;
    run_pass(roller);
}

static Value value_after(Roller *roller, Guess *guess)
{
    Evaluator *ev = roller->ev;
    const GraphLoop *loop = roller->loop->graph_loop;
    if (guess->change == CHANGE_NONE) return guess->before;
    if (guess->change == CHANGE_PARTS) return each_part(roller, guess, value_after);
    if (guess->change == CHANGE_STEP)
        return stepped(ev, guess, loop->limit ? roller->count : INT_VALUE(loop->count));
    if (guess->change == CHANGE_TEMPORARY) return watched(ev, (Watch){.lost_in = roller->loop});
    Value value = holding(roller, guess->after, loop->states.at[guess->slot].final);
    if (value.kind != VALUE_ARRAY || value.array->scalar) return value;

    /* It has storage of its own, which is only right until a write would show that NumPy's is shared. */
    Storage *own = value.array->storage, *last = guess->after.array->storage;
    own->row_major = value.array->shape.rank <= 1;
    own->read_only = last->born < roller->loop->born ? last->read_only : NULL;
    Storage **sharer = (Storage **)map_pointer_slot(ev->job, &roller->holders, last);
    if (*sharer) (*sharer)->pinned_by = roller->loop;
    if (*sharer || last->born < roller->loop->born || last->family || last->pinned_by || last->read_only ||
        guess->after.array->broadcast)
        own->pinned_by = roller->loop;
    if (last->born < roller->loop->born && last->trace == ev->trace) last->pinned_by = roller->loop;
    *sharer = own;
    return value;
}

static void commit(Roller *roller)
{
    Evaluator *ev = roller->ev;
    GraphLoop *loop = roller->loop->graph_loop;
    graph_close_loop(graph_of(ev), loop);
    finish_appends(ev, roller->loop);
    for (int slot = 0; slot < roller->states.count; slot++)
        set_contents(ev, roller->states.at[slot], loop->states.at[slot].final);
    for (int i = 0; i < roller->statement->rebound.count; i++) {
        Guess *guess = &roller->guesses[i];
        /* With no passes the old value comes through, which a loop around this one must know. */
        if (loop->limit && guess->change > CHANGE_TEMPORARY)
            read_variable(ev, roller->saved[i], "a variable");
        if (guess->change != CHANGE_NONE) *variable(roller, i) = value_after(roller, guess);
    }
}

typedef enum { ROLLED, ROLL_FAILED, ROLL_DECLINED } Outcome;

__attribute__((noinline)) static Outcome roll(Evaluator *ev, const Statement *statement, Value iterable,
                                              Value count, int64_t peeled)
{
    int variables = statement->rebound.count;
    Roller *roller = NEW(ev->job, Roller);
    *roller = (Roller){ev,
                       statement,
                       iterable,
                       count,
                       peeled,
                       treatment_of(ev, statement),
                       NEW_ARRAY(ev->job, Value, variables),
                       NEW_ARRAY(ev->job, Guess, variables),
                       .first_node = ev->trace->graph->nodes.count};
    for (int i = 0; i < variables; i++) {
        roller->saved[i] = *variable(roller, i);
        roller->guesses[i].before = unwatched(roller->saved[i]);
    }
    Standing standing = ev->at;
    Trace *trace = ev->trace;
    while (!roller->settled) {
        cut_back(roller);
        bool ran = attempt(ev->job, try_pass, roller);
        ev->trace = trace;
        leave_pass(roller, standing);
        if (!ran && (is_run_time(roller) || ev->trace_again || ev->job->out_of_memory)) fail_again(ev->job);
        if (!ran || (roller->settled && !is_worthwhile(roller))) {
            cut_back(roller);
            return ran ? ROLL_DECLINED : ROLL_FAILED;
        }
    }
    commit(roller);
    return ROLLED;
}

Flow run_for(Evaluator *ev, const Statement *statement)
{
    Value iterable = iterate(ev, eval(ev, statement->value));
    OpenFor open = {statement, ev->at.scope, ev->at.open_for};
    ev->at.open_for = &open;
    bool may_roll = ev->trace != &ev->top_level && treatment_of(ev, statement) != TREAT_UNROLL;
    int64_t fewest = ev->at.scope->in_prelude ? FEWEST_IN_PRELUDE : FEWEST_PASSES;
    Flow flow = FLOW_ON;
    for (int64_t pass = 0; flow != FLOW_BREAK && flow != FLOW_RETURN; pass++) {
        Value count = length_of(ev, iterable);
        bool varies = count.kind == VALUE_VARYING;
        /* Unrolled, the loop around this one gives it a length, and its indices need no checks. */
        if (varies && !is_open_ended(count.varying)) need_number(ev, count.varying);
        if (!varies && pass >= count.integer) break;
        if (!ev->at.scope->in_prelude) ev->at.place = statement->place;
        spend_step(ev);
        if (varies || (may_roll && pass <= MOST_PEELED && count.integer - pass >= fewest &&
                       count.integer <= MOST_PASSES)) {
            Outcome outcome = roll(ev, statement, iterable, count, pass);
            if (outcome == ROLLED) break;
            may_roll = outcome == ROLL_FAILED;
        }
        assign(ev, statement->targets.at[0], item_at(ev, iterable, INT_VALUE(pass)));
        flow = run_block(ev, statement->body);
    }
    ev->at.open_for = open.outer;
    return flow == FLOW_RETURN ? flow : FLOW_ON;
}
