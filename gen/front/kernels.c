/* A kernel is known by its annotations. It is traced by calling it on arrays that stand for its arguments,
 * and keeping the graph that the call builds. */
#include "gen/front/library.h"
#include "gen/front/loops.h"
#include "gen/front/python.h"

typedef struct {
    Value *slot, value;
} Binding;

struct Kernel {
    Function *function;
    Signature signature; /* without the results */
    Value result;        /* the annotation */
    bool sequential;
    LIST(Binding) family; /* what the loops around its `def` had assigned, which later passes overwrite */
};

static Kernel *make_kernel(Evaluator *ev, Function *function)
{
    if (function->kernel) return function->kernel;
    Kernel *kernel = function->kernel = NEW(ev->job, Kernel);
    *kernel = (Kernel){function, {function->name, function->definition->doc, ev->at.place}};
    for (const OpenFor *loop = ev->at.open_for; loop; loop = loop->outer) {
        spend_effort(ev, loop->statement->rebound.count);
        EACH(slot, loop->statement->rebound) {
            Binding binding = {&loop->scope->slots[*slot], loop->scope->slots[*slot]};
            if (binding.value.kind != VALUE_UNSET) PUSH(ev->job, kernel->family, binding);
        }
    }
    PUSH(ev->job, ev->kernels, kernel);
    return kernel;
}

static void add_argument(Evaluator *ev, Signature *signature, Argument argument, const char *name)
{
    Position cells = {0, argument.shape.rank, argument.shape.extents, (int64_t *)argument.strides};
    if (argument.role != ROLE_INPUT && shape_cells(argument.shape) && !position_is_injective(cells))
        refuse(ev, "'%s' is written, but with the strides %s the shape %s may overlap itself", name,
               describe_shape(ev, (Shape){argument.shape.rank, argument.strides}),
               describe_shape(ev, argument.shape));
    argument.name = name;
    PUSH(ev->job, signature->arguments, argument);
}

/* `bool` alone may be Python's, on a helper. */
static bool is_kiln_type(Value annotation)
{
    return annotation.kind == VALUE_TYPE && annotation.type != type_value(TYPE_BOOL).type;
}

void consider_kernel(Evaluator *ev, Function *function)
{
    if (ev->trace != &ev->top_level) return;
    Place place = ev->at.place;
    Parameters parameters = function->parameters;
    Value *types = NEW_ARRAY(ev->job, Value, parameters.count), result = {VALUE_UNSET};
    bool some_typed = false, all_typed = true;
    for (int i = 0; i < parameters.count; i++) {
        if (parameters.at[i].annotation) types[i] = eval(ev, parameters.at[i].annotation);
        if (types[i].kind == VALUE_QUALIFIER)
            refuse(ev, "%s needs a type, as in %s[f32[2, 3]]", types[i].string, types[i].string);
        some_typed |= is_kiln_type(types[i]);
        all_typed &= types[i].kind == VALUE_TYPE && !parameters.at[i].optional;
    }
    if (function->definition->result) result = eval(ev, function->definition->result);
    ev->at.place = place;
    bool typed_result = is_kiln_type(
        is_sequence(result) && result.sequence->items.count ? result.sequence->items.at[0] : result);
    if (!some_typed && !(all_typed && (typed_result || parameters.count))) return;

    Kernel *kernel = make_kernel(ev, function);
    kernel->result = result;
    for (int i = 0; i < parameters.count; i++) {
        const Parameter *parameter = &parameters.at[i];
        if (types[i].kind != VALUE_TYPE)
            refuse(ev, "'%s' is a kernel, so its parameter '%s' needs a type such as f32 or f32[2, 3]",
                   function->name, parameter->name);
        if (parameter->optional || parameter->variadic)
            refuse(ev, "a kernel's parameter such as '%s' cannot have a default or a star", parameter->name);
        add_argument(ev, &kernel->signature, *types[i].type, parameter->name);
    }
}

static Kernel *decorated_kernel(Evaluator *ev, Value value)
{
    bool fits = value.kind == VALUE_FUNCTION && !value.function->in_library && ev->trace == &ev->top_level;
    if (!fits || (!value.function->kernel && value.function->parameters.count))
        refuse(ev, "this is only for a kernel: a function outside any other kernel, whose parameters all "
                   "have types");
    return make_kernel(ev, value.function);
}

static Value builtin_export(Evaluator *ev, Value *args)
{
    if (args[0].kind == VALUE_FUNCTION) {
        decorated_kernel(ev, args[0]);
        return args[0];
    }
    const char *name = to_string(ev, args[0], "a kernel's name");
    if (!is_given(args[1])) return method_of(ev, library_value(ev, "export"), args[0]);
    decorated_kernel(ev, args[1])->signature.name = name;
    return args[1];
}

static Value builtin_sequential(Evaluator *ev, Value *args)
{
    decorated_kernel(ev, args[0])->sequential = true;
    return args[0];
}

static Value builtin_is_sequential(Evaluator *ev, Value *args)
{
    (void)args;
    return BOOL_VALUE(ev->trace->graph->sequential);
}

const Builtin kernel_builtins[] = {
    {"export", "name function=", builtin_export},
    {"sequential", "function", builtin_sequential},
    {"_is_sequential", "", builtin_is_sequential},
    {0},
};

static void add_result(Evaluator *ev, Graph *graph, Value value, Value annotation, const char *name)
{
    if (annotation.kind != VALUE_UNSET &&
        (annotation.kind != VALUE_TYPE || annotation.type->packed || annotation.type->role != ROLE_INPUT))
        refuse(ev, "a result's annotation must be a type such as f32[2, 3], without Mut or Packed");
    const Argument *declared = annotation.kind == VALUE_TYPE ? annotation.type : NULL;
    Value operands[] = {value, declared ? cast_to(ev, type_value(declared->type), INT_VALUE(0)) : value};
    Type type = promote(ev, operands, is_number(value) ? 2 : 1);
    Node *node = to_node(ev, operands[0], type);
    if (declared && (declared->type != type || !same_shape(declared->shape, node->shape)))
        refuse(ev, "the result is %s, but its annotation says %s", array_spelling(ev->job, type, node->shape),
               array_spelling(ev->job, declared->type, declared->shape));
    Argument result = declared ? *declared : (Argument){.type = type, .shape = node->shape};
    if (!declared)
        result.strides = row_major_strides(node->shape, NEW_ARRAY(ev->job, int64_t, node->shape.rank));
    result.role = ROLE_RESULT;
    add_argument(ev, &graph->signature, result, name);
    PUSH(ev->job, graph->outputs, node);
}

static Values results_in(Value *value)
{
    return is_sequence(*value) ? value->sequence->items : (Values){value, is_given(*value)};
}

static void add_results(Evaluator *ev, Graph *graph, Value returned, Value annotation)
{
    Values results = results_in(&returned), annotations = results_in(&annotation);
    if (returned.kind == VALUE_LIST && !is_sequence(annotation))
        refuse(ev, "a kernel returns an array or a tuple of them, not a list: use stack() or tuple()");
    if (annotation.kind != VALUE_UNSET && results.count != annotations.count)
        refuse(ev, "the kernel returns %d values, but its annotation says %d", results.count,
               annotations.count);
    for (int i = 0; i < results.count; i++)
        add_result(ev, graph, results.at[i], annotations.count ? annotations.at[i] : annotation,
                   results.count == 1 ? "out" : formatted(ev->job, "out%d", i));
}

static Value parameter_value(Evaluator *ev, Graph *graph, int position)
{
    const Argument *argument = &graph->signature.arguments.at[position];
    Node *node = graph_parameter(graph, position);
    Value value = argument_by_value(argument) ? new_result(ev, node, NULL, 0) : new_array(ev, node);
    Storage *storage = value.array->storage;
    storage->row_major = argument->layout == LAYOUT_ROW_MAJOR || argument->shape.rank <= 1;
    if (argument->role == ROLE_INPUT)
        storage->read_only = formatted(ev->job, "the parameter '%s' is not Mut", argument->name);
    return value;
}

typedef struct {
    Evaluator *ev;
    const Kernel *kernel;
} Tracing;

static void trace_kernel(Job *job, void *data)
{
    Evaluator *ev = ((Tracing *)data)->ev;
    const Kernel *kernel = ((Tracing *)data)->kernel;
    Place place = ev->at.place = kernel->signature.place;
    int count = kernel->signature.arguments.count;
    Graph *graph = CLONE(job, (&(Graph){job, kernel->signature, kernel->sequential, .place = place}), 1);
    graph->signature.arguments.capacity = count;
    ev->trace = NEW(job, Trace);
    *ev->trace = (Trace){graph, .born = ev->clock++};
    Passed *arguments = NEW_ARRAY(job, Passed, count);
    for (int i = 0; i < count; i++) {
        const Parameter *parameter = &kernel->function->parameters.at[i];
        arguments[i] =
            (Passed){parameter->keyword_only ? parameter->name : NULL, parameter_value(ev, graph, i)};
        PUSH(job, graph->outputs, NULL);
    }
    add_results(ev, graph,
                call_value(ev, (Value){VALUE_FUNCTION, .function = kernel->function}, arguments, count),
                kernel->result);

    bool has_effect = graph->outputs.count > count;
    for (int i = 0; i < count; i++) {
        const Argument *argument = &graph->signature.arguments.at[i];
        if (argument->role != ROLE_MUTABLE) continue;
        ev->at.place = kernel->function->parameters.at[i].annotation->place;
        if (!arguments[i].value.array->storage->written)
            refuse(ev,
                   "'%s' is Mut but is never written: '%s = ...' only rebinds the name, and '%s[...] = ...' "
                   "writes it",
                   argument->name, argument->name, argument->name);
        graph->outputs.at[i] = read_array(ev, arguments[i].value.array);
        has_effect = true;
    }
    if (!has_effect)
        fail(job, place, "'%s' does nothing: it returns no result and has no Mut parameter",
             kernel->signature.name);
}

static void swap_family(const Kernel *kernel, bool back)
{
    for (int i = 0; i < kernel->family.count; i++) {
        Binding *binding = &kernel->family.at[back ? kernel->family.count - 1 - i : i];
        Value other = *binding->slot;
        *binding->slot = binding->value;
        binding->value = other;
    }
}

static Graph *graph_of_kernel(Evaluator *ev, const Kernel *kernel)
{
    Standing standing = ev->at;
    ev->loop_treatments = (Map){0};
    swap_family(kernel, false);
    while (!attempt(ev->job, trace_kernel, &(Tracing){ev, kernel})) {
        if (!ev->trace_again) fail_again(ev->job);
        ev->trace_again = false;
        ev->at = standing;
    }
    swap_family(kernel, true);
    return ev->trace->graph;
}

void trace_kernels(Evaluator *ev)
{
    Map names = {0};
    EACH(kernel, ev->kernels) {
        const Signature *signature = &(*kernel)->signature;
        if (!first_time(map_string_slot(ev->job, &names, signature->name)))
            fail(ev->job, signature->place,
                 "there are two kernels called '%s': name one with @export(\"...\")", signature->name);
    }
    EACH(kernel, ev->kernels) {
        Graph *graph = graph_of_kernel(ev, *kernel);
        PUSH(ev->job, ev->plan->kernels, graph);
    }
}
