/* From a module to bytes: spell it as LLVM IR, tidy that, and run the code generator. The loop IR comes
 * tiled, unrolled and hoisted, so LLVM's own optimisers would only spend time on it. */
#include "backends/llvm/llvm.h"
#include "backends/llvm/unit.h"

#include <string.h>

/* Drops the tests of constant loop counts, keeps small arrays in registers, and shares addresses. */
static const char passes[] = "function(simplifycfg,sroa,early-cse)";

/* What LLVM owns is listed here, so that it can be given back however the compilation ends. */
typedef struct {
    Unit unit;
    Emission emission;
    const char *triple;
    LLVMTargetMachineRef machine;
    char *message;
    LLVMMemoryBufferRef output;
    Text bytes;
} Compilation;

/* Without a handler, LLVM prints its diagnostics, and exits on an error. */
static void keep_first_error(LLVMDiagnosticInfoRef diagnostic, void *data)
{
    Compilation *c = data;
    if (!c->message && c->unit.api->GetDiagInfoSeverity(diagnostic) == LLVMDSError)
        c->message = c->unit.api->GetDiagInfoDescription(diagnostic);
}

static void forget_message(Compilation *c)
{
    c->unit.api->DisposeMessage(c->message);
    c->message = NULL;
}

static void start_unit(Compilation *c)
{
    Unit *u = &c->unit;
    const Api *api = u->api;
    Machine machine = machine_for(u->job, c->triple, u->source->targets);
    u->hosted = machine.hosted;
    u->needs_own_fma = machine.needs_own_fma;
    LLVMTargetRef target;
    if (api->GetTargetFromTriple(machine.triple, &target, &c->message))
        fail(u->job, NOWHERE, "this LLVM cannot compile for %s: %s", machine.triple, c->message);
    c->machine = api->CreateTargetMachine(target, machine.triple, machine.cpu, machine.features,
                                          LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelDefault);
    u->context = api->ContextCreate();
    api->ContextSetDiagnosticHandler(u->context, keep_first_error, c);
    api->ContextSetDiscardValueNames(u->context, c->emission == EMIT_OBJECT);
    u->module = api->ModuleCreateWithNameInContext("kiln", u->context);
    u->builder = api->CreateBuilderInContext(u->context);
    api->SetTarget(u->module, machine.triple);

    LLVMTargetDataRef layout = api->CreateTargetDataLayout(c->machine);
    api->SetModuleDataLayout(u->module, layout);
    u->size = api->IntPtrTypeInContext(u->context, layout);
    api->DisposeTargetData(layout);
    u->nothing = api->VoidTypeInContext(u->context);
    u->pointer = api->PointerTypeInContext(u->context, 0);
    u->i8 = value_type(u, TYPE_U8, 1);
    u->i32 = value_type(u, TYPE_I32, 1);
    u->i64 = value_type(u, TYPE_I64, 1);
}

static void build_ir(Compilation *c)
{
    Unit *u = &c->unit;
    const Api *api = u->api;
    start_unit(c);
    spell_module(u);
    if (api->VerifyModule(u->module, LLVMReturnStatusAction, &c->message))
        fail_internal(u->job, "LLVM refuses kiln's IR: %s", c->message);
    forget_message(c);
    LLVMPassBuilderOptionsRef options = api->CreatePassBuilderOptions();
    LLVMErrorRef error = api->RunPasses(u->module, passes, c->machine, options);
    api->DisposePassBuilderOptions(options);
    check_llvm_error(u->job, api, error, "LLVM's passes failed");
}

static void drop_ir(Compilation *c)
{
    Unit *u = &c->unit;
    if (u->builder) u->api->DisposeBuilder(u->builder);
    if (u->context) u->api->ContextDispose(u->context); /* and its module */
    u->builder = NULL;
    u->context = NULL;
}

static void compile(Job *job, const Api *api, void *data)
{
    Compilation *c = data;
    c->unit.api = api;
    build_ir(c);
    if (c->emission == EMIT_LLVM_IR) {
        c->message = api->PrintModuleToString(c->unit.module);
        put_bytes(&c->bytes, c->message, strlen(c->message));
        return;
    }
    LLVMCodeGenFileType file = c->emission == EMIT_OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
    if (api->TargetMachineEmitToMemoryBuffer(c->machine, c->unit.module, file, &c->message, &c->output) ||
        c->message)
        fail(job, NOWHERE, "LLVM could not generate code: %s", c->message);
    drop_ir(c); /* with its copy of the constants, before the next is made */
    put_bytes(&c->bytes, api->GetBufferStart(c->output), api->GetBufferSize(c->output));
}

static void clean_up(const Api *api, void *data)
{
    Compilation *c = data;
    drop_ir(c);
    forget_message(c);
    if (c->output) api->DisposeMemoryBuffer(c->output);
    if (c->machine) api->DisposeTargetMachine(c->machine);
}

Text emit_through_llvm(Job *job, const Module *module, Emission emission, const char *triple)
{
    Compilation c = {{job, .source = module}, emission, triple, .bytes = {job}};
    with_llvm(job, compile, clean_up, &c);
    return c.bytes;
}
