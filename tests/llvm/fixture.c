#include "tests/llvm/fixture.h"

Sketch sketch_start(Job *job, TargetId target, Type in_type, Type out_type, int64_t cells)
{
    static const int64_t dense[] = {1};
    Graph *graph = NEW(job, Graph);
    Shape shape = {1, CLONE(job, &cells, 1)};
    graph->signature.name = "f";
    PUSH(job, graph->signature.arguments, (Argument){"in", ROLE_INPUT, in_type, shape, .strides = dense});
    PUSH(job, graph->signature.arguments, (Argument){"out", ROLE_RESULT, out_type, shape, .strides = dense});
    Buffers parameters = {0};
    EACH(argument, graph->signature.arguments) {
        Buffer *buffer = NEW(job, Buffer);
        *buffer = (Buffer){parameters.count ? BUFFER_RESULT : BUFFER_INPUT, argument->type, cells, argument};
        PUSH(job, parameters, buffer);
    }
    return (Sketch){builder_start(job, target_of(target), parameters), graph};
}

Address sketch_in(const Sketch *s, int64_t offset)
{
    return (Address){s->b.function->parameters.at[0], offset};
}

Address sketch_out(const Sketch *s, int64_t offset)
{
    return (Address){s->b.function->parameters.at[1], offset};
}

Address sketch_declare(Sketch *s, Type type, int64_t cells, Area area)
{
    Function *function = s->b.function;
    Address address = {temporary_buffer(s->b.job, type, cells)};
    Instr *declare = NEW(s->b.job, Instr);
    *declare = (Instr){INSTR_DECLARE, function->id_count++, .address = address, .area = area};
    if (area != AREA_STACK) {
        int64_t *bytes = area == AREA_SHARED ? &function->shared_bytes : &function->task_bytes;
        declare->offset = *bytes;
        *bytes += round_up(buffer_bytes(address.buffer), 64);
    }
    /* Into the newest loop, which the tests leave open, or the function. */
    Block *block = area == AREA_TASK ? &LAST(function->body)->body : &function->body;
    while (block->count && area == AREA_TASK && LAST(*block)->parallel) block = &LAST(*block)->body;
    PUSH(s->b.job, *block, declare);
    return address;
}

Module *sketch_module(Sketch *s)
{
    Job *job = s->b.job;
    const Function *function = s->b.function;
    Kernel kernel = {"f", s->graph, .scratch_bytes = function->shared_bytes + 64,
                     .scratch_bytes_per_thread = function->task_bytes};
    PUSH(job, kernel.variants, function);
    Module *module = NEW(job, Module);
    module->plan_name = "sketch.plan";
    PUSH(job, module->targets, function->target);
    PUSH(job, module->kernels, kernel);
    return module;
}
