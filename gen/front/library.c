/* Finds the library's names. Nothing is prepared ahead: a name is looked up when a plan first uses it, and
 * only that function of the prelude is parsed. */
#include "gen/front/library.h"

#include "embedded.h"
#include "gen/front/array.h"

#include <math.h>
#include <string.h>

static const char prelude_text[] = EMBEDDED_PRELUDE_PLAN;
static const Source prelude = {"prelude.plan", prelude_text, sizeof prelude_text - 1};

static const Builtin *const tables[] = {python_builtins,  pointwise_builtins, shape_builtins,
                                        join_builtins,    constant_builtins,  fold_builtins,
                                        product_builtins, kernel_builtins,    load_builtins};

static const char *const aliases[][2] = {{"absolute", "abs"},
                                         {"amax", "max"},
                                         {"amin", "min"},
                                         {"empty", "zeros"},
                                         {"empty_like", "zeros_like"},
                                         {"concatenate", "concat"},
                                         {"pow", "power"},
                                         {"transpose", "permute_dims"},
                                         {"true_divide", "divide"},
                                         {"math.inf", "inf"},
                                         {"math.nan", "nan"},
                                         {"math.pi", "pi"}};

static const struct {
    const char *name;
    Value value;
} constants[] = {
    {"pi", {VALUE_FLOAT, .real = M_PI}},
    {"math.e", {VALUE_FLOAT, .real = M_E}},
    {"inf", {VALUE_FLOAT, .real = INFINITY}},
    {"nan", {VALUE_FLOAT, .real = NAN}},
    {"newaxis", {VALUE_NONE}},
    {"np", {VALUE_MODULE, .string = "np."}},
    {"linalg", {VALUE_MODULE, .string = "np.linalg."}},
    {"ndarray", {VALUE_MODULE, .string = "ndarray."}},
    {"python.__name__", {VALUE_STRING, .string = "plan"}},
};

static const char *after_prefix(const char *name, const char *prefix)
{
    return starts_with(name, prefix) ? name + strlen(prefix) : NULL;
}

static Parameters parse_parameters(Job *job, const char *words)
{
    Parameters parameters = {0};
    for (bool starred = false; *words; words += strspn(words, "= ")) {
        Parameter parameter = {.keyword_only = starred, .variadic = *words == '*'};
        starred |= parameter.variadic;
        words += parameter.variadic;
        size_t length = strcspn(words, "= ");
        parameter.name = memcpy(allocate(job, length + 1, 1), words, length);
        words += length;
        parameter.optional = *words == '=';
        if (length) PUSH(job, parameters, parameter);
    }
    return parameters;
}

/* The prelude spells "linalg.solve" as linalg_solve, and has two blank lines after each function. */
static Value find_in_prelude(Evaluator *ev, const char *name)
{
    char *heading = formatted(ev->job, "\ndef %s(", name), *dot = strchr(heading, '.');
    if (dot) *dot = '_';
    const char *start = strstr(prelude_text, heading);
    if (!start) return (Value){VALUE_UNSET};
    const char *end = strstr(start, "\n\n\n");
    const Definition *module = parse_module(ev->job, &ev->stack, &prelude, (size_t)(start - prelude_text),
                                            end ? (size_t)(end - prelude_text) : prelude.length);
    Scope *caller = ev->at.scope, *scope = ev->at.scope = new_scope(ev, &module->names, NULL);
    scope->in_prelude = true;
    run_block(ev, module->body);
    ev->at.scope = caller;
    return scope->slots[0];
}

static Value find_function(Evaluator *ev, const char *name)
{
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++)
            if (strcmp(builtin->name, name) == 0) {
                Function function = {name, parse_parameters(ev->job, builtin->parameters), builtin};
                return (Value){VALUE_FUNCTION, .function = CLONE(ev->job, &function, 1)};
            }
    return find_in_prelude(ev, name);
}

static Value find_exactly(Evaluator *ev, const char *name)
{
    const char *spelled = name, *bare = after_prefix(name, "python.");
    for (int i = 0; i < COUNT_OF(aliases); i++)
        if (strcmp(aliases[i][0], name) == 0) name = aliases[i][1];
    for (int i = 0; i < COUNT_OF(constants); i++)
        if (strcmp(constants[i].name, name) == 0) return constants[i].value;
    Value value = type_named(name);
    if (value.kind == VALUE_UNSET) value = find_function(ev, name);
    if (value.kind == VALUE_FUNCTION) {
        value.function->name = bare ? bare : starts_with(name, "ndarray.") ? strchr(name, '.') + 1 : spelled;
        value.function->in_library = true;
    }
    return value;
}

/* An unset value if there is no such name. */
static Value find(Evaluator *ev, const char *name)
{
    Value **known = (Value **)map_string_slot(ev->job, &ev->library, name);
    if (!*known) {
        Value value = {VALUE_UNSET};
        if (!strchr(name, '.')) value = find_exactly(ev, formatted(ev->job, "python.%s", name));
        if (value.kind == VALUE_UNSET)
            value = find_exactly(ev, name + (starts_with(name, "np.") ? strlen("np.") : 0));
        *known = CLONE(ev->job, &value, 1);
    }
    return **known;
}

Value library_value(Evaluator *ev, const char *name)
{
    Value value = find(ev, name);
    bool hidden = value.kind == VALUE_FUNCTION && value.function->name[0] == '_' && !ev->at.scope->in_prelude;
    if (value.kind != VALUE_UNSET && !hidden) return value;
    refuse(ev, strchr(name, '.') ? "plans have no %s" : "'%s' is not defined", name);
}

Value method_of(Evaluator *ev, Value function, Value self)
{
    function.function = CLONE(ev->job, function.function, 1);
    function.function->self = self;
    return function;
}

static Value array_attribute(Evaluator *ev, Value array, const char *name)
{
    static const char methods[] =
        "argmax argmin astype clip dot max mean min prod ravel std squeeze sum swapaxes take var";
    Shape shape = array.array->shape;
    if (strcmp(name, "shape") == 0) return tuple_of_integers(ev, shape.extents, shape.rank);
    if (strcmp(name, "ndim") == 0) return INT_VALUE(shape.rank);
    if (strcmp(name, "size") == 0) return INT_VALUE(shape_cells(shape));
    if (strcmp(name, "dtype") == 0) return type_value(array_type(array.array));
    if (strcmp(name, "T") == 0 || strcmp(name, "mT") == 0)
        return call_value(ev, find(ev, name[0] == 'T' ? "np.permute_dims" : "np.matrix_transpose"),
                          &(Passed){NULL, array}, 1);
    const char *owner = is_listed(methods, name, strlen(name)) ? "np" : "ndarray";
    Value function = find(ev, formatted(ev->job, "%s.%s", owner, name));
    return is_given(function) ? method_of(ev, function, array) : function;
}

Value attribute(Evaluator *ev, Value object, const char *name)
{
    if (object.kind == VALUE_MODULE)
        return library_value(ev, formatted(ev->job, "%s%s", object.string, name));
    Value value = {VALUE_UNSET};
    if (object.kind == VALUE_ARRAY) {
        value = array_attribute(ev, object, name);
    } else if (object.kind == VALUE_FUNCTION && object.function->in_library) {
        value = find(ev, formatted(ev->job, "%s.%s", object.function->name, name));
    } else if (object.kind == VALUE_LIST || object.kind == VALUE_STRING) {
        value = find(ev, formatted(ev->job, "%s.%s", object.kind == VALUE_LIST ? "list" : "str", name));
        if (is_given(value)) value = method_of(ev, value, object);
    }
    if (!is_given(value)) refuse(ev, "in a plan, %s has no '%s'", describe(ev, object), name);
    return value;
}

const Function *resolve_overload(Evaluator *ev, const Function *function, const Passed *arguments, int count)
{
    if (!function->in_library || !count) return function;
    bool on_array = arguments[0].value.kind == VALUE_ARRAY;
    for (int i = 0; i < count; i++)
        on_array |= arguments[i].keyword && strcmp(arguments[i].keyword, "axis") == 0;
    const char *name = function->builtin ? after_prefix(function->builtin->name, "python.") : NULL;
    if (!on_array || !name || !is_listed("sum min max abs", name, strlen(name))) return function;
    return find(ev, formatted(ev->job, "np.%s", name)).function;
}
