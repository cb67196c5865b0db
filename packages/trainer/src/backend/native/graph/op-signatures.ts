// The body of a TensorFlow function must state each op's output names and type attribute. An op
// that is run by itself needs neither, because TensorFlow infers them.

/** Maps output names to the ops that use them. Any other op names its output `output`. */
const OPS_BY_NAMES: Record<string, string> = {
  y: `Abs Acos Acosh Asin Asinh Atan Atanh Cast Ceil Cos Cosh Erf Exp Expm1 Floor IsFinite IsInf
    IsNan Log Log1p LogicalNot Neg Reciprocal Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh
    Transpose`,
  z: `AddV2 Atan2 Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual LogicalAnd
    LogicalOr Maximum Minimum Mul MulNoNan NotEqual Pow RealDiv SigmoidGrad SquaredDifference Sub
    TanhGrad`,
  activations: 'Elu LeakyRelu Relu Relu6 Selu Softplus',
  backprops: 'EluGrad',
  out: 'Cumprod Cumsum',
  product: 'MatMul',
  resized_images: 'ResizeBilinear ResizeNearestNeighbor',
  resource: 'VarHandleOp',
  value: 'ReadVariableOp',
  softmax: '_MklSoftmax',
  'values indices': 'TopKV2',
  'output workspace': '_MklNativeMaxPool _MklNativeMaxPool3D',
  'y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3': 'FusedBatchNormV3',
  'x_backprop scale_backprop offset_backprop reserve_space_4 reserve_space_5':
    'FusedBatchNormGradV3',
};

const NAMES = new Map(
  Object.entries(OPS_BY_NAMES).flatMap(([names, ops]) =>
    ops.split(/\s+/).map((op) => [op, names.split(' ')]),
  ),
);

/**
 * Returns `name:position`, which is how a function's body refers to an op's output. If the op
 * returns a list, its outputs share one name and differ in position.
 */
export function outputName(op: string, index: number): string {
  const names = NAMES.get(op) ?? ['output'];
  return names.length > 1 ? `${names[index]}:0` : `${names[0]}:${index}`;
}

/** Whether the op has the attribute `T`, for the type of its elements. */
export function hasTypeAttr(op: string): boolean {
  return !/^(Const|Logical.*|All|Any|Cast|GatherV2|VarHandleOp|.*VariableOp)$/.test(op);
}
