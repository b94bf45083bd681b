/* libLLVM, loaded on first use: linking it would add 10 ms and 50 MB to every start of kiln. */
#ifndef KILN_BACKENDS_LLVM_LIBRARY_H
#define KILN_BACKENDS_LLVM_LIBRARY_H

#include "ir/job.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Transforms/PassBuilder.h>

/* Each has the same signature from LLVM 19 to 22. */
// clang-format off
#define LLVM_FUNCTIONS(X) \
    X(AddAlias2) X(AddAttributeAtIndex) X(AddFunction) X(AddGlobal) X(AddIncoming) \
    X(AddTargetDependentFunctionAttr) X(AppendBasicBlockInContext) X(ArrayType2) X(BuildAlloca) \
    X(BuildBinOp) X(BuildBr) X(BuildCall2) X(BuildCast) X(BuildCondBr) X(BuildExtractElement) \
    X(BuildExtractValue) X(BuildFCmp) X(BuildFNeg) X(BuildGEP2) X(BuildICmp) X(BuildInsertElement) \
    X(BuildIntCast2) X(BuildIsNotNull) X(BuildIsNull) X(BuildLoad2) X(BuildNSWAdd) X(BuildNSWMul) \
    X(BuildNeg) X(BuildNot) X(BuildPhi) X(BuildRet) X(BuildRetVoid) X(BuildSelect) X(BuildShuffleVector) \
    X(BuildStore) X(BuildStructGEP2) X(ConstBitCast) X(ConstInt) X(ConstNull) X(ConstStringInContext2) \
    X(ConstVector) X(ConsumeError) X(ContextCreate) X(ContextDispose) X(ContextSetDiagnosticHandler) \
    X(ContextSetDiscardValueNames) X(CountParams) X(CreateBuilderInContext) X(CreateEnumAttribute) \
    X(CreateMemoryBufferWithMemoryRange) X(CreatePassBuilderOptions) X(CreateTargetDataLayout) \
    X(CreateTargetMachine) X(DisposeBuilder) X(DisposeErrorMessage) X(DisposeMemoryBuffer) X(DisposeMessage) \
    X(DisposePassBuilderOptions) X(DisposeTargetData) X(DisposeTargetMachine) X(DoubleTypeInContext) \
    X(FloatTypeInContext) X(FunctionType) X(GetBasicBlockParent) X(GetBasicBlockTerminator) X(GetBufferSize) \
    X(GetBufferStart) X(GetDiagInfoDescription) X(GetDiagInfoSeverity) X(GetEntryBasicBlock) \
    X(GetEnumAttributeKindForName) X(GetErrorMessage) X(GetFirstInstruction) X(GetInlineAsm) \
    X(GetInsertBlock) X(GetIntTypeWidth) X(GetIntrinsicDeclaration) X(GetMDKindIDInContext) \
    X(GetNamedFunction) X(GetParam) X(GetPoison) X(GetTargetFromTriple) X(GetValueName2) \
    X(GlobalGetValueType) X(IntPtrTypeInContext) X(IntTypeInContext) X(LookupIntrinsicID) X(MDNodeInContext) \
    X(MDStringInContext) X(ModuleCreateWithNameInContext) X(MoveBasicBlockAfter) X(OrcAbsoluteSymbols) \
    X(OrcCreateLLJIT) X(OrcExecutionSessionGetSymbolStringPool) X(OrcExecutionSessionSetErrorReporter) \
    X(OrcJITDylibCreateResourceTracker) X(OrcJITDylibDefine) X(OrcLLJITAddObjectFileWithRT) \
    X(OrcLLJITGetExecutionSession) X(OrcLLJITGetMainJITDylib) X(OrcLLJITLookup) X(OrcLLJITMangleAndIntern) \
    X(OrcReleaseResourceTracker) X(OrcResourceTrackerRemove) X(OrcSymbolStringPoolClearDeadEntries) \
    X(PointerTypeInContext) X(PositionBuilder) X(PositionBuilderAtEnd) X(PrintModuleToString) X(RunPasses) \
    X(SetAlignment) X(SetGlobalConstant) X(SetInitializer) X(SetLinkage) X(SetMetadata) \
    X(SetModuleDataLayout) X(SetOrdering) X(SetTailCall) X(SetTarget) X(SetValueName2) \
    X(StructTypeInContext) X(TargetMachineEmitToMemoryBuffer) X(TypeOf) X(VectorType) X(VerifyModule) \
    X(VoidTypeInContext)
// clang-format on

/* `api->BuildAdd` is LLVMBuildAdd. */
typedef struct {
#define LLVM_FIELD(name) __typeof__(LLVM##name) *(name);
    LLVM_FUNCTIONS(LLVM_FIELD)
} Api;

/* All use of LLVM stands between these two. Any number of threads may be inside, and `fork` waits until
 * none is, so that a child inherits none of LLVM's locks held. Entering gives NULL if LLVM is missing,
 * and then needs no leaving. */
const Api *enter_llvm(void);
void leave_llvm(void);

/* Runs `work` inside LLVM, and then `clean_up`, even if the work failed. */
typedef void LlvmWork(Job *job, const Api *api, void *data);
void with_llvm(Job *job, LlvmWork *work, void (*clean_up)(const Api *api, void *data), void *data);

/* Fails with `what` and the error's message, unless `error` is NULL. */
void check_llvm_error(Job *job, const Api *api, LLVMErrorRef error, const char *what);

#endif
