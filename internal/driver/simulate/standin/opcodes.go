package standin

// The numbers of SPIR-V that the rewriting reads or writes.
const (
	opUndef, opExtension, opExtInstImport, opExtInst                   = 1, 10, 11, 12
	opMemoryModel, opEntryPoint, opExecutionMode, opCapability         = 14, 15, 16, 17
	opTypeVoid, opTypeBool, opTypeInt, opTypeFloat, opTypeVector       = 19, 20, 21, 22, 23
	opTypeArray, opTypeRuntimeArray, opTypeStruct                      = 28, 29, 30
	opTypePointer, opTypeFunction, opTypeForwardPointer                = 32, 33, 39
	opConstantTrue, opConstantFalse, opConstant, opConstantComposite   = 41, 42, 43, 44
	opConstantNull, opSpecConstantTrue, opSpecConstantFalse            = 46, 48, 49
	opSpecConstant, opSpecConstantComposite, opSpecConstantOp          = 50, 51, 52
	opFunction, opFunctionParameter, opFunctionEnd, opFunctionCall     = 54, 55, 56, 57
	opVariable, opLoad, opStore, opAccessChain, opInBoundsAccessChain  = 59, 61, 62, 65, 66
	opArrayLength, opDecorate                                          = 68, 71
	opCompositeConstruct, opCompositeExtract, opCompositeInsert        = 80, 81, 82
	opCopyObject, opFConvert, opBitcast, opSNegate, opFNegate          = 83, 115, 124, 126, 127
	opIAdd, opFAdd, opISub, opFSub, opIMul, opFMul                     = 128, 129, 130, 131, 132, 133
	opUDiv, opSDiv, opFDiv, opUMod, opMatrixTimesScalar, opAll         = 134, 135, 136, 137, 143, 155
	opLogicalEqual, opLogicalNotEqual, opLogicalOr, opLogicalAnd       = 164, 165, 166, 167
	opLogicalNot, opSelect, opIEqual, opINotEqual                      = 168, 169, 170, 171
	opUGreaterThan, opSGreaterThan, opUGreaterThanEqual                = 172, 173, 174
	opSGreaterThanEqual, opULessThan, opSLessThan, opULessThanEqual    = 175, 176, 177, 178
	opSLessThanEqual, opFOrdEqual, opShiftRightLogical, opShiftLeft    = 179, 180, 194, 196
	opBitwiseOr, opBitwiseXor, opBitwiseAnd, opNot                     = 197, 198, 199, 200
	opBitFieldInsert, opBitCount, opControlBarrier                     = 201, 205, 224
	opPhi, opLoopMerge, opSelectionMerge, opLabel                      = 245, 246, 247, 248
	opBranch, opBranchConditional, opReturn, opReturnValue             = 249, 250, 253, 254
	opLine, opNoLine, opExecutionModeID                                = 8, 317, 331
	opGroupElect, opGroupAll, opGroupAny, opGroupAllEqual              = 333, 334, 335, 336
	opGroupBroadcast, opGroupBroadcastFirst, opGroupBallot             = 337, 338, 339
	opGroupInverseBallot, opGroupBallotBitExtract, opGroupBallotCount  = 340, 341, 342
	opGroupBallotFindLSB, opGroupBallotFindMSB                         = 343, 344
	opGroupShuffle, opGroupShuffleXor, opGroupShuffleUp                = 345, 346, 347
	opGroupShuffleDown, opGroupIAdd, opGroupFAdd, opGroupIMul          = 348, 349, 350, 351
	opGroupFMul, opGroupSMin, opGroupUMin, opGroupFMin                 = 352, 353, 354, 355
	opGroupSMax, opGroupUMax, opGroupFMax                              = 356, 357, 358
	opGroupBitwiseAnd, opGroupBitwiseOr, opGroupBitwiseXor             = 359, 360, 361
	opGroupLogicalAnd, opGroupLogicalOr, opGroupLogicalXor             = 362, 363, 364
	opTypeMatrix, opMatrixLoad, opMatrixStore, opMulAdd, opMatrixCount = 4456, 4457, 4458, 4459, 4460

	// Of GLSL.std.450.
	glslUMin, glslSMin, glslUMax, glslSMax       = 38, 39, 41, 42
	glslFindLSB, glslFindMSB, glslNMin, glslNMax = 73, 75, 79, 80

	capabilityGroups, capabilityBallot, capabilityShuffle, capabilityAddresses, capabilityMatrices = 61, 64, 65, 5347, 6022

	// Storage classes.
	input, workgroup, private, local, physical = 1, 4, 6, 7, 5349

	decorationSpecID, decorationBuiltIn = 1, 11

	builtinWorkgroupSize, builtinSubgroupSize, builtinNumSubgroups, builtinSubgroupID, builtinLane = 25, 36, 38, 40, 41
	builtinEqMask, builtinGeMask, builtinGtMask, builtinLeMask, builtinLtMask                      = 4416, 4417, 4418, 4419, 4420

	scopeWorkgroup, scopeSubgroup                   = 2, 3
	reduce, inclusiveScan, exclusiveScan, clustered = 0, 1, 2, 3
	modeLocalSize, modeLocalSizeID                  = 17, 38
	useA, useB, useAccumulator                      = 0, 1, 2
	rowMajor, columnMajor                           = 0, 1

	addressingPhysical = 5348
	alignedAccess      = 2
	dontUnroll         = 2
	// allMemory is the semantics that acquire and release both buffers and shared memory.
	allMemory = 0x8 | 0x40 | 0x100
)
