/** What the compiler must know of a TensorFlow op. */
export interface OpRule {
  /** The names of its outputs, as a function's body refers to them. A list has one name. */
  outputs: string[];
  /** Which inputs are shapes, axes and the like, whose values decide the outputs' shapes. */
  constants: number[];
  /** Whether it can fail on integers, as division does on a zero. */
  floatOnly: boolean;
}

function rules(
  names: string,
  outputs: string,
  constants: number[] = [],
  floatOnly = false,
): [string, OpRule][] {
  return names
    .split(/\s+/)
    .map((name) => [name, { outputs: outputs.split(' '), constants, floatOnly }]);
}

/**
 * The ops that may be deferred: those without state or side effects for which the types and shapes
 * of the inputs, and the values of the `constants`, settle both whether they succeed and the shapes
 * that they give. Any other op runs at once, so it throws where it would without the compiler.
 * 3D max pooling is left out because a graph would get oneDNN's, which breaks ties differently.
 */
export const OP_RULES: ReadonlyMap<string, OpRule> = new Map([
  ...rules(
    `Abs Acos Acosh Asin Asinh Atan Atanh Cast Ceil Cos Cosh Erf Exp Expm1 Floor IsFinite IsInf
     IsNan Log Log1p LogicalNot Neg OnesLike Reciprocal Round Rsqrt Sigmoid Sign Sin Sinh Sqrt
     Square Tan Tanh ZerosLike`,
    'y',
  ),
  ...rules(
    `Add Atan2 Equal Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mul
     NotEqual SquaredDifference Sub`,
    'z',
  ),
  ...rules('FloorDiv FloorMod Pow RealDiv', 'z', [], true),
  ...rules('Elu LeakyRelu Relu Relu6 Selu Softplus', 'activations'),
  ...rules('EluGrad', 'backprops'),
  ...rules('FusedBatchNorm', 'y batch_mean batch_variance reserve_space_1 reserve_space_2'),
  ...rules(
    `AvgPool AvgPool3D BatchMatMulV2 Conv2D Conv3D DepthToSpace DepthwiseConv2dNative Einsum
     MaxPool MaxPoolGrad Pack ResizeBilinearGrad Select SelectV2 Unpack`,
    'output',
  ),
  ...rules(
    `AvgPool3DGrad AvgPoolGrad Conv2DBackpropInput Conv3DBackpropInputV2
     DepthwiseConv2dNativeBackpropInput Fill`,
    'output',
    [0],
  ),
  ...rules(
    `All Any ArgMax ArgMin BroadcastTo Conv2DBackpropFilter Conv3DBackpropFilterV2
     DepthwiseConv2dNativeBackpropFilter Max Mean Min MirrorPad OneHot PadV2 Prod Reshape
     ResizeNearestNeighborGrad ReverseV2 Sum Tile`,
    'output',
    [1],
  ),
  ...rules('Transpose', 'y', [1]),
  ...rules('Cumprod Cumsum', 'out', [1]),
  ...rules('ResizeBilinear ResizeNearestNeighbor', 'resized_images', [1]),
  ...rules('TopKV2', 'values indices', [1]),
  ...rules('BatchToSpaceND Slice SpaceToBatchND SplitV', 'output', [1, 2]),
  ...rules('StridedSlice', 'output', [1, 2, 3]),
  ...rules('ConcatV2', 'output', [-1]),
  // These two fail on an index out of range. The kernel of the first has looked for one by the
  // time that its op comes, and `Segment` looks for the second.
  ...rules('GatherV2 UnsortedSegmentSum', 'output', [2]),
]);
