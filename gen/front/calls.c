/* Calls a function, whether of the plan, of the prelude or written in C, with Python's rules for arguments.
 */
#include "gen/front/library.h"

#include <string.h>

static _Noreturn void refuse_call(Evaluator *ev, const Function *function, const char *problem,
                                  const char *name)
{
    Text usage = {ev->job};
    EACH(parameter, function->parameters)
        put(&usage, "%s%s%s", usage.length ? ", " : "", parameter->variadic ? "*" : "", parameter->name);
    refuse(ev, "%s(%s) %s%s", function->name, text_string(&usage), problem, name);
}

/* Fills a slot for each parameter. */
APART static void bind(Evaluator *ev, const Function *function, const Passed *arguments, int count,
                       Value *slots)
{
    Parameters parameters = function->parameters;
    Values rest = {0};
    int next = 0;
    spend_effort(ev, parameters.count);
    for (int i = function->self.kind == VALUE_UNSET ? 0 : -1; i < count; i++) {
        Passed passed = i < 0 ? (Passed){NULL, function->self} : arguments[i];
        int slot = passed.keyword ? 0 : next;
        if (passed.keyword) {
            while (slot < parameters.count && strcmp(parameters.at[slot].name, passed.keyword) != 0) slot++;
            spend_effort(ev, slot);
            if (slot == parameters.count || parameters.at[slot].variadic)
                refuse_call(ev, function, "has no parameter called ", passed.keyword);
        } else if (slot == parameters.count || parameters.at[slot].keyword_only) {
            refuse_call(ev, function, "is given too many arguments without names", "");
        } else if (parameters.at[slot].variadic) {
            PUSH(ev->job, rest, passed.value);
            continue;
        }
        if (slots[slot].kind != VALUE_UNSET)
            refuse_call(ev, function, "is given two values for ", passed.keyword);
        slots[slot] = passed.value;
        next++;
    }
    for (int slot = 0; slot < parameters.count; slot++) {
        const Parameter *parameter = &parameters.at[slot];
        if (slots[slot].kind != VALUE_UNSET) continue;
        if (parameter->variadic)
            slots[slot] = new_sequence(ev, VALUE_TUPLE, rest);
        else if (!parameter->optional)
            refuse_call(ev, function, "needs a value for ", parameter->name);
        else if (function->defaults)
            slots[slot] = function->defaults[slot];
    }
}

Value call_value(Evaluator *ev, Value callee, const Passed *arguments, int count)
{
    if (callee.kind == VALUE_TYPE && count == 1 && !arguments[0].keyword)
        return cast_to(ev, callee, arguments[0].value);
    if (callee.kind != VALUE_FUNCTION) refuse(ev, "%s cannot be called", describe(ev, callee));
    const Function *function = resolve_overload(ev, callee.function, arguments, count);
    const Builtin *builtin = function->builtin;
    Scope *scope = builtin ? NULL : new_scope(ev, &function->definition->names, function->scope);
    Value *slots = builtin ? NEW_ARRAY(ev->job, Value, function->parameters.count) : scope->slots;
    bind(ev, function, arguments, count, slots);

    const char *library_call = ev->at.library_call;
    if (function->in_library && !library_call) ev->at.library_call = function->name;
    Value result = NONE_VALUE;
    if (!builtin) {
        spend_step(ev);
        int depth = ev->at.call_depth;
        if (!scope->in_prelude && ev->at.call_depth++ > MAX_DEPTH)
            refuse(ev, "calls are nested deeper than the limit of %d", MAX_DEPTH);
        Scope *caller = ev->at.scope;
        ev->at.scope = scope;
        if (run_block(ev, function->definition->body) == FLOW_RETURN) result = scope->returned;
        ev->at.scope = caller;
        ev->at.call_depth = depth;
    } else {
        result = builtin->run ? builtin->run(ev, slots) : builtin->run_as(ev, slots, builtin->variant);
    }
    ev->at.library_call = library_call;
    return result;
}
