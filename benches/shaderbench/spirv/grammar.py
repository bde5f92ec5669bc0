"""The numbers of the SPIR-V specification that these tools use."""

from enum import IntEnum


class Op(IntEnum):
    SourceContinued = 2
    Source = 3
    SourceExtension = 4
    Name = 5
    MemberName = 6
    String = 7
    Line = 8
    Extension = 10
    ExtInstImport = 11
    ExtInst = 12
    MemoryModel = 14
    EntryPoint = 15
    ExecutionMode = 16
    Capability = 17
    TypeVoid = 19
    TypeBool = 20
    TypeInt = 21
    TypeFloat = 22
    TypeVector = 23
    TypeMatrix = 24
    TypeImage = 25
    TypeSampler = 26
    TypeSampledImage = 27
    TypeArray = 28
    TypeRuntimeArray = 29
    TypeStruct = 30
    TypePointer = 32
    TypeFunction = 33
    Constant = 43
    SpecConstant = 50
    SpecConstantOp = 52
    Function = 54
    FunctionParameter = 55
    FunctionEnd = 56
    Variable = 59
    Load = 61
    Store = 62
    AccessChain = 65
    InBoundsAccessChain = 66
    Decorate = 71
    MemberDecorate = 72
    CompositeConstruct = 80
    CompositeExtract = 81
    CopyObject = 83
    SampledImage = 86
    ConvertFToU = 109
    ConvertFToS = 110
    ConvertSToF = 111
    ConvertUToF = 112
    FConvert = 115
    IAdd = 128
    FAdd = 129
    ISub = 130
    FSub = 131
    IMul = 132
    FMul = 133
    ShiftRightLogical = 194
    BitwiseAnd = 199
    LoopMerge = 246
    Label = 248
    Return = 253
    NoLine = 317
    ModuleProcessed = 330
    TypeAccelerationStructure = 5341


class Storage(IntEnum):
    UniformConstant = 0
    Input = 1
    Uniform = 2
    Output = 3
    PushConstant = 9
    StorageBuffer = 12


class Decoration(IntEnum):
    RelaxedPrecision = 0
    SpecId = 1
    BufferBlock = 3
    RowMajor = 4
    ArrayStride = 6
    MatrixStride = 7
    BuiltIn = 11
    Flat = 14
    Location = 30
    Component = 31
    Index = 32
    Binding = 33
    DescriptorSet = 34
    Offset = 35
    XfbBuffer = 36
    XfbStride = 37
