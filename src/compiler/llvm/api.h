/* LLVM's C functions, found when the first kernel is compiled: `llvm.BuildAdd` is LLVMBuildAdd. Linking none
 * of them lets one build, such as a wheel, run where LLVM is missing and use it where it is not. */
#pragma once

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

// clang-format off
#define FOR_EACH_LLVM_FUNCTION(X) \
    X(AddAttributeAtIndex) X(AddFunction) X(AddGlobal) X(AddIncoming) X(AppendBasicBlockInContext) \
    X(ArrayType2) X(BuildAdd) X(BuildAlloca) X(BuildAnd) X(BuildBinOp) X(BuildBitCast) X(BuildBr) \
    X(BuildCall2) X(BuildCast) X(BuildCondBr) X(BuildExtractElement) X(BuildFAdd) X(BuildFCmp) X(BuildFDiv) \
    X(BuildFMul) X(BuildFNeg) X(BuildFPCast) X(BuildFPToSI) X(BuildFRem) X(BuildFSub) X(BuildFence) \
    X(BuildFreeze) X(BuildGEP2) X(BuildICmp) X(BuildInsertElement) X(BuildIntCast2) X(BuildIsNotNull) \
    X(BuildIsNull) X(BuildLShr) X(BuildLoad2) X(BuildMul) X(BuildNSWAdd) X(BuildNUWAdd) X(BuildNeg) \
    X(BuildNot) X(BuildOr) X(BuildPhi) X(BuildPtrToInt) X(BuildRet) X(BuildSExt) X(BuildSExtOrBitCast) \
    X(BuildSIToFP) X(BuildSelect) X(BuildShuffleVector) X(BuildStore) X(BuildSub) X(BuildTrunc) \
    X(BuildTruncOrBitCast) X(BuildUDiv) X(BuildUIToFP) X(BuildURem) X(BuildUnreachable) X(BuildZExt) \
    X(ConstArray2) X(ConstInt) X(ConstNull) X(ConstReal) X(ConstVector) X(ConsumeError) X(ContextCreate) \
    X(ContextDispose) X(CreateBuilderInContext) X(CreateEnumAttribute) \
    X(CreateMemoryBufferWithMemoryRangeCopy) X(CreatePassBuilderOptions) X(CreateStringAttribute) \
    X(CreateTargetDataLayout) X(CreateTargetMachine) X(DisposeBuilder) X(DisposeErrorMessage) \
    X(DisposeMemoryBuffer) X(DisposeMessage) X(DisposeModule) X(DisposePassBuilderOptions) \
    X(DisposeTargetData) X(DisposeTargetMachine) X(DoubleTypeInContext) X(FloatTypeInContext) \
    X(FunctionType) X(GetBasicBlockTerminator) X(GetBufferSize) X(GetBufferStart) X(GetDefaultTargetTriple) \
    X(GetEnumAttributeKindForName) X(GetErrorMessage) X(GetFirstGlobal) X(GetHostCPUFeatures) \
    X(GetHostCPUName) X(GetInitializer) X(GetInsertBlock) X(GetInstructionParent) X(GetIntrinsicDeclaration) \
    X(GetMDKindIDInContext) X(GetModuleDataLayout) X(GetNamedFunction) X(GetNextGlobal) X(GetParam) \
    X(GetPoison) X(GetTargetFromTriple) X(GetTargetMachineTriple) X(GetVectorSize) X(GlobalGetValueType) \
    X(IntTypeInContext) X(IsAInstruction) X(IsConstant) X(LookupIntrinsicID) X(MDNodeInContext2) \
    X(MDStringInContext2) X(MetadataAsValue) X(MetadataReplaceAllUsesWith) X(ModuleCreateWithNameInContext) \
    X(OrcCreateDynamicLibrarySearchGeneratorForPath) X(OrcCreateLLJIT) X(OrcDisposeLLJIT) \
    X(OrcJITDylibAddGenerator) X(OrcLLJITAddObjectFile) X(OrcLLJITGetMainJITDylib) X(OrcLLJITLookup) \
    X(PointerTypeInContext) X(PositionBuilderAtEnd) X(PrintModuleToString) X(RunPasses) X(SetAlignment) \
    X(SetGlobalConstant) X(SetInitializer) X(SetLinkage) X(SetMetadata) X(SetModuleDataLayout) X(SetNSW) \
    X(SetOrdering) X(SetTarget) X(StoreSizeOfType) X(TargetMachineEmitToMemoryBuffer) X(TemporaryMDNode) \
    X(TypeOf) X(ValueAsMetadata) X(VectorType) X(VerifyModule)
// clang-format on

#define LLVM_POINTER(name) __typeof__(LLVM##name) *name; // NOLINT(bugprone-macro-parentheses)
typedef struct {
    FOR_EACH_LLVM_FUNCTION(LLVM_POINTER)
} llvm_functions;

extern llvm_functions llvm;

/* Loads LLVM the first time. Returns NULL, or else why it cannot be used. */
const char *start_llvm(void);
