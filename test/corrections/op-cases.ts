// Every differentiable op and loss. A case has the shapes of its float inputs, a function of them, and
// perhaps the same in PyTorch, where the inputs are `a`, `b`, `c`….
import * as tf from '@tensorflow/tfjs';

const ops = { ...tf };

export const cases = [];
const add = (name, shapes, op, torch?) => cases.push({ name, shapes, op, torch });
const words = (text) => text.split(/\s+/);
const text = JSON.stringify;
const ints = (values) => tf.tensor(values, undefined, 'int32');
const positive = (x) => x.abs().add(0.5);
const each = (lists, use, chosen = []) =>
  lists.length === 0
    ? use(...chosen)
    : lists[0].map((one) => each(lists.slice(1), use, [...chosen, one]));

const SHAPES = [[5], [3, 4], [2, 3, 4], [2, 3, 2, 3], [2, 2, 3, 2, 2]];

// One element at a time.
for (const name of words(
  'abs neg square exp expm1 sin cos sinh cosh tanh sigmoid erf atan asinh relu sign floor ceil round',
))
  add(name, [[3, 4]], (x) => ops[name](x), `torch.${name}(a)`);
for (const name of words('elu selu softplus logSigmoid'))
  add(name, [[3, 4]], (x) => ops[name](x), `F.${name.toLowerCase()}(a)`);
for (const name of words('log log1p sqrt rsqrt reciprocal'))
  add(name, [[3, 4]], (x) => ops[name](positive(x)), `torch.${name}(a.abs() + 0.5)`);
for (const name of words('asin acos atanh tan'))
  add(name, [[3, 4]], (x) => ops[name](x.mul(0.7)), `torch.${name}(a * 0.7)`);
add('acosh', [[5]], (x) => tf.acosh(x.add(3)), 'torch.acosh(a + 3)');
add('relu6', [[3, 4]], (x) => tf.relu6(x.add(6)), 'F.relu6(a + 6)');
add('leakyRelu', [[3, 4]], (x) => tf.leakyRelu(x, 0.3), 'F.leaky_relu(a, 0.3)');
add('prelu', [[3, 4], [4]], tf.prelu, 'F.prelu(a, b)');
add('clipByValue', [[3, 4]], (x) => tf.clipByValue(x, 0, 5), 'a.clamp(0, 5)');
add('step', [[3, 4]], (x) => tf.step(x).mul(x));
add('addN', [[3], [3], [3]], (...xs) => tf.addN([...xs, xs[0]]), '2 * a + b + c');
add('a polynomial at 0', [[1]], (x) => tf.pow(x.mul(0), [0, 1, 2]));
add('a root on the side not taken', [[6]], (x) =>
  tf.where(x.greater(0), x, tf.zerosLike(x)).add(x.lessEqual(0)).sqrt(),
);

const PAIRS = [
  [
    [3, 4],
    [3, 4],
  ],
  [[3, 4], [4]],
  [
    [3, 1],
    [1, 4],
  ],
  [[], [2, 3]],
  [[4], [1, 4]],
  [
    [2, 1, 3, 1, 2],
    [2, 1, 2, 2],
  ],
];
const BINARY = {
  add: 'a + b',
  sub: 'a - b',
  mul: 'a * b',
  maximum: 'a.maximum(b)',
  minimum: 'a.minimum(b)',
  squaredDifference: '(a - b) ** 2',
};
for (const shapes of PAIRS) {
  const on = text(shapes);
  for (const [name, torch] of Object.entries(BINARY))
    add(`${name} ${on}`, shapes, ops[name], torch);
  add(`div ${on}`, shapes, (a, b) => tf.div(a, positive(b)), 'a / (b.abs() + 0.5)');
  add(`divNoNan ${on}`, shapes, (a, b) => tf.divNoNan(a, positive(b)), 'a / (b.abs() + 0.5)');
  add(`pow ${on}`, shapes, (a, b) => tf.pow(positive(a), b), '(a.abs() + 0.5) ** b');
  add(`atan2 ${on}`, shapes, (a, b) => tf.atan2(a, positive(b)), 'a.atan2(b.abs() + 0.5)');
  add(`mod ${on}`, shapes, (a, b) => tf.mod(a, b.add(3)), 'a % (b + 3)');
  add(
    `where ${on}`,
    shapes,
    (a, b) => tf.where(a.greater(b), a.square(), b),
    'torch.where(a > b, a * a, b)',
  );
}
add(
  'floorDiv',
  [[4], [4]],
  (a, b) => tf.floorDiv(a, b.add(3)).toFloat().add(a),
  '(a / (b + 3)).floor() + a',
);

// Masks and indices that are computed from what is trained.
for (const name of words('greater greaterEqual less lessEqual equal notEqual'))
  add(`a mask from ${name}`, [[3, 4], [4]], (a, b) => a.mul(ops[name](a, b)).add(b));
for (const name of words('logicalAnd logicalOr logicalXor'))
  add(`a mask from ${name}`, [[6], [6]], (a, b) =>
    a.mul(b).mul(ops[name](a.greater(0), b.less(0))),
  );
add('a mask from any and all', [[3, 2]], (x) =>
  x.sum(1).mul(x.greater(0).any(1).logicalAnd(x.greater(0).all(1).logicalNot())),
);
add('a cast to integers', [[6]], (x) => x.add(2).toInt().toFloat().mul(x), '(a + 2).int() * a');
add('only a mask', [[6]], (x) => x.greater(0).toFloat());
add('a mean of booleans', [[6]], (x) => x.mul(x.greater(0).mean()), 'a * (a > 0).float().mean()');
add(
  'oneHot of argMax',
  [[3, 4]],
  (x) => x.mul(tf.oneHot(x.argMax(1), 4)),
  'a * F.one_hot(a.argmax(1), 4)',
);
add(
  'gather by argMin',
  [
    [3, 4],
    [4, 2],
  ],
  (a, b) => tf.gather(b, a.argMin(1)),
  'b[a.argmin(1)]',
);

// Reductions.
for (const shape of SHAPES) {
  const axes = shape.length > 2 ? [undefined, 0, -2, [0, -1]] : [undefined, 0, -1];
  const torchNames = { sum: 'sum', mean: 'mean', max: 'amax', min: 'amin', logSumExp: 'logsumexp' };
  for (const axis of axes) {
    const [keep, dims] = [axis === 0, text([axis ?? [...shape.keys()]].flat())];
    const on = `${text(shape)} along ${axis}`;
    for (const [name, torch] of Object.entries(torchNames))
      add(
        `${name} ${on}`,
        [shape],
        (x) => ops[name](x, axis, keep),
        `a.${torch}(${dims}, keepdim=${keep ? 'True' : 'False'})`,
      );
    add(`prod ${on}`, [shape], (x) => tf.prod(x.mul(0.3).add(1), axis, keep));
    add(
      `moments ${on}`,
      [shape],
      (x) => tf.moments(x, axis).variance,
      `a.var(${dims}, correction=0)`,
    );
  }
  for (const axis of [0, -1, shape.length >> 1].filter((_, at) => at < 2 || shape.length > 2)) {
    add(
      `cumsum ${text(shape)} along ${axis}`,
      [shape],
      (x) => tf.cumsum(x, axis),
      `a.cumsum(${axis})`,
    );
    add(
      `cumprod ${text(shape)} along ${axis}`,
      [shape],
      (x) => tf.cumprod(x, axis),
      `a.cumprod(${axis})`,
    );
  }
  add(`softmax ${text(shape)}`, [shape], (x) => tf.softmax(x), 'a.softmax(-1)');
  add(`logSoftmax ${text(shape)}`, [shape], (x) => tf.logSoftmax(x), 'a.log_softmax(-1)');
}
each(
  [
    ['cumsum', 'cumprod'],
    [false, true],
    [false, true],
  ],
  (name, exclusive, reverse) =>
    add(`${name}, exclusive ${exclusive}, reverse ${reverse}`, [[4, 3]], (x) =>
      ops[name](x, 0, exclusive, reverse),
    ),
);
each(
  [
    [1, 2, 'euclidean', Infinity],
    [undefined, -1, [0, 1]],
  ],
  (order, axis) => {
    if (order !== 2 || !Array.isArray(axis))
      add(`norm ${order} along ${axis}`, [[3, 4]], (x) => tf.norm(x, order, axis));
  },
);
add('euclideanNorm', [[3, 4]], (x) => tf.euclideanNorm(x, 1), 'a.norm(dim=1)');
add('max with ties', [[3]], (x) => tf.concat([x, x, x]).max(), 'a.repeat(3).amax()');
add('min with ties', [[2, 3]], (x) => tf.concat([x, x], 1).min(-1), 'a.repeat(1, 2).amin(-1)');

// Moving elements.
for (const shape of SHAPES) {
  const [on, last] = [text(shape), shape.length - 1];
  add(
    `transpose ${on}`,
    [shape],
    (x) => tf.transpose(x),
    `a.permute(${[...shape.keys()].reverse()})`,
  );
  add(`reverse ${on}`, [shape], (x) => tf.reverse(x, -1), 'a.flip(-1)');
  add(
    `tile ${on}`,
    [shape],
    (x) =>
      tf.tile(
        x,
        shape.map((_, axis) => 2 - (axis % 2)),
      ),
    `a.repeat(${shape.map((_, axis) => 2 - (axis % 2))})`,
  );
  add(
    `concat ${on}`,
    [shape, shape],
    (a, b) => tf.concat([a, b, a], -1),
    'torch.cat([a, b, a], -1)',
  );
  add(
    `stack ${on}`,
    [shape, shape],
    (a, b) => tf.stack([a, b], last),
    `torch.stack([a, b], ${last})`,
  );
  add(`unstack ${on}`, [shape], (x) => tf.unstack(x, -1)[1], 'a[..., 1]');
  add(`split ${on}`, [shape], (x) => tf.split(x, [1, -1], -1)[1], 'a[..., 1:]');
  add(`slice ${on}`, [shape], (x) => tf.slice(x, 1), 'a[1:]');
  add(`pad ${on}`, [shape], (x) =>
    tf.pad(
      x,
      shape.map((_, axis) => [axis % 2, axis === last ? 1 : 0]),
      2,
    ),
  );
  for (const mode of ['reflect', 'symmetric'])
    add(`mirrorPad ${mode} ${on}`, [shape], (x) =>
      tf.mirrorPad(
        x,
        shape.map((size, axis) => (axis < last - 1 ? [0, 0] : [1, size - 1])),
        mode,
      ),
    );
  add(`topk ${on}`, [shape], (x) => tf.topk(x, 2).values, 'a.topk(2).values');
  for (const axis of new Set([0, -1, last >> 1]))
    add(
      `gather ${on} along ${axis}`,
      [shape],
      (x) => tf.gather(x, ints([1, 0, 1]), axis),
      `a.index_select(${axis}, torch.tensor([1, 0, 1]))`,
    );
}
add('tile along every axis', [[2, 2, 2]], (x) => tf.tile(x, [2, 2, 2]), 'a.repeat(2, 2, 2)');
add(
  'mirrorPad of an image',
  [[1, 4, 4]],
  (x) =>
    tf.mirrorPad(
      x,
      [
        [0, 0],
        [2, 1],
        [1, 3],
      ],
      'reflect',
    ),
  "F.pad(a, (1, 3, 2, 1), 'reflect')",
);
add('split into one', [[3, 2]], (x) => tf.split(x, 1)[0], 'a');
add('unstack into one', [[1, 2]], (x) => tf.unstack(x)[0], 'a[0]');
add(
  'reshapes',
  [[2, 3]],
  (x) => x.expandDims(-1).squeeze().reshape([3, -1]).flatten(),
  'a.flatten()',
);
add('broadcastTo', [[3, 1]], (x) => tf.broadcastTo(x, [2, 3, 4]), 'a.expand(2, 3, 4)');
add('diag', [[3]], (x) => tf.diag(x), 'a.diag()');
add('bandPart', [[2, 3, 3]], (x) => tf.linalg.bandPart(x, -1, 0), 'a.tril()');
add('stridedSlice', [[5, 6]], (x) => tf.stridedSlice(x, [1, 0], [5, 6], [2, 4]), 'a[1:5:2, 0:6:4]');
add(
  'stridedSlice backwards',
  [[5, 6]],
  (x) => tf.stridedSlice(x, [-1, 4], [0, 1], [-2, -1]),
  'a.flip(0, 1)[0:4:2, 1:4]',
);
add(
  'stridedSlice with masks',
  [[3, 4, 5]],
  (x) => tf.stridedSlice(x, [1, 2, 1], [2, 3, 0], [1, 1, 2], 2, 4, 0, 0, 1),
  'a[1, :3, 1::2]',
);
add(
  'stridedSlice with an ellipsis and a new axis',
  [[3, 4, 5]],
  (x) => tf.stridedSlice(x, [0, 0, -2], [0, 0, -1], [1, 1, 1], 0, 0, 2, 1, 4),
  'a[None, ..., -2]',
);
add('depthToSpace', [[2, 2, 3, 8]], (x) => tf.depthToSpace(x, 2));
add('spaceToBatchND', [[1, 3, 4, 2]], (x) =>
  tf.spaceToBatchND(
    x,
    [2, 2],
    [
      [1, 0],
      [0, 0],
    ],
  ),
);
add('batchToSpaceND', [[4, 2, 2, 2]], (x) =>
  tf.batchToSpaceND(
    x,
    [2, 2],
    [
      [1, 0],
      [0, 0],
    ],
  ),
);
add(
  'gather by a matrix',
  [[4, 3]],
  (x) =>
    tf.gather(
      x,
      ints([
        [1, 3],
        [1, 0],
      ]),
    ),
  'a[torch.tensor([[1, 3], [1, 0]])]',
);
add('gather by a scalar', [[4, 3]], (x) => tf.gather(x, ints(2), 1), 'a[:, 2]');
add(
  "gather each row's label",
  [[3, 4]],
  (x) => tf.gather(x, ints([2, 0, 3]), 1, 1),
  'a[range(3), [2, 0, 3]]',
);
add(
  'gather with one batch axis',
  [[2, 4, 3]],
  (x) =>
    tf.gather(
      x,
      ints([
        [2, 2],
        [0, 3],
      ]),
      1,
      1,
    ),
  'a[torch.tensor([[0], [1]]), torch.tensor([[2, 2], [0, 3]])]',
);
add(
  'gather with one batch axis, further in',
  [[2, 4, 3]],
  (x) =>
    tf.gather(
      x,
      ints([
        [2, 2],
        [0, 1],
      ]),
      -1,
      1,
    ),
  'torch.stack([a[0][:, [2, 2]], a[1][:, [0, 1]]])',
);
add(
  'gather with two batch axes',
  [[2, 2, 3]],
  (x) =>
    tf.gather(
      x,
      ints([
        [[2], [1]],
        [[0], [2]],
      ]),
      2,
      2,
    ),
  'a.gather(2, torch.tensor([[[2], [1]], [[0], [2]]]))',
);
add(
  'gatherND of elements',
  [[3, 4]],
  (x) =>
    tf.gatherND(
      x,
      ints([
        [1, 2],
        [0, 3],
        [1, 2],
      ]),
    ),
  'a[[1, 0, 1], [2, 3, 2]]',
);
add(
  'gatherND of slices',
  [[3, 4, 2]],
  (x) =>
    tf.gatherND(
      x,
      ints([
        [[1], [2]],
        [[1], [0]],
      ]),
    ),
  'a[torch.tensor([[1, 2], [1, 0]])]',
);
add(
  'scatterND',
  [[3, 2]],
  (x) => tf.scatterND(ints([[1], [3], [1]]), x, [4, 2]),
  'torch.zeros(4, 2).index_add(0, torch.tensor([1, 3, 1]), a)',
);
add('scatterND of elements', [[2]], (x) =>
  tf.scatterND(
    ints([
      [1, 0],
      [0, 2],
    ]),
    x,
    [2, 3],
  ),
);
add(
  'tensorScatterUpdate',
  [
    [4, 2],
    [2, 2],
  ],
  (a, b) => tf.tensorScatterUpdate(a, ints([[3], [1]]), b),
  'a.index_copy(0, torch.tensor([3, 1]), b)',
);
add('sparseToDense', [[2], []], (a, b) =>
  tf.sparseToDense(
    ints([
      [0, 1],
      [1, 2],
    ]),
    a,
    [2, 3],
    b,
  ),
);
add(
  'unsortedSegmentSum',
  [[4, 2]],
  (x) => tf.unsortedSegmentSum(x, ints([2, 0, 2, 1]), 4),
  'torch.zeros(4, 2).index_add(0, torch.tensor([2, 0, 2, 1]), a)',
);

// Products.
const BATCHES = [
  [[], []],
  [[2], [2]],
  [[2], []],
  [[], [2]],
  [[1], [2]],
  [[2, 2], []],
  [
    [2, 1],
    [1, 2],
  ],
  [[2, 2], [2]],
];
each([BATCHES, [false, true], [false, true]], ([left, right], transposeA, transposeB) => {
  const shapes = [
    [...left, ...(transposeA ? [3, 2] : [2, 3])],
    [...right, ...(transposeB ? [4, 3] : [3, 4])],
  ];
  const torch = `a${transposeA ? '.mT' : ''} @ b${transposeB ? '.mT' : ''}`;
  add(`matMul ${text(shapes)}`, shapes, (a, b) => tf.matMul(a, b, transposeA, transposeB), torch);
  if (transposeA === transposeB && left.length + right.length < 3)
    add(
      `fused matMul ${text(shapes)}`,
      [...shapes, [4]],
      (a, b, bias) => tf.fused.matMul({ a, b, bias, transposeA, transposeB }),
      `${torch} + c`,
    );
});
add('dot', [[3], [3, 2]], tf.dot, 'a @ b');
add(
  'matMul of empty matrices',
  [
    [2, 0],
    [0, 3],
  ],
  tf.matMul,
  'a @ b',
);
add(
  'fused.matMul of empty matrices',
  [[2, 0], [0, 3], [3]],
  (a, b, bias) => tf.fused.matMul({ a, b, bias }),
  'a @ b + c',
);
add(
  'mul of no rows by one',
  [
    [0, 2],
    [1, 2],
  ],
  tf.mul,
  'a * b',
);
add('outerProduct', [[3], [2]], tf.outerProduct, 'a.outer(b)');
for (const [equation, ...shapes] of [
  ['ij,jk->ik', [2, 3], [3, 4]],
  ['ij,jk->ki', [2, 3], [3, 4]],
  ['ij,jk', [2, 3], [3, 4]],
  ['bhqd,bhkd->bhqk', [2, 2, 3, 2], [2, 2, 4, 2]],
  ['btc,chd->bhtd', [2, 3, 4], [4, 2, 2]],
  ['...ij,jk->...ik', [2, 2, 2, 3], [3, 2]],
  ['bij,bjk->bik', [1, 2, 3], [4, 3, 2]],
  ['...ij,...jk->...ki', [2, 1, 2, 3], [3, 3, 2]],
  ['ij,jk->ijk', [2, 1], [3, 2]],
  ['ij,ij->i', [2, 3], [2, 1]],
  ['bi,bi->b', [0, 2], [1, 2]],
  ['ab,bc->ac', [2, 1], [0, 3]],
  ['ij,k->ik', [2, 3], [4]],
  ['i,i->', [3], [3]],
  ['ijk->ki', [2, 3, 4]],
  ['ij,jk,kl->il', [2, 3], [3, 2], [2, 4]],
])
  add(
    `einsum ${equation}`,
    shapes,
    (...xs) => tf.einsum(equation, ...xs),
    `torch.einsum('${equation}', ${'abc'.slice(0, shapes.length).split('')})`,
  );

// Convolutions and pools. In PyTorch's terms, `first` and `last` move the channels.
const IMAGE = [2, 5, 6, 2];
const VOLUME = [1, 4, 5, 4, 2];
const EXPLICIT = [
  [0, 0],
  [2, 0],
  [0, 1],
  [0, 0],
];
const STEPS = [
  [1, 1],
  [2, 1],
  [[1, 3], 1],
  [1, 2],
];
const options = (strides, pad, dilation) =>
  `stride=${text(strides)}, padding=${text(pad)}, dilation=${dilation}`;
const inTorch = (strides, pad) => !Array.isArray(pad) && (pad !== 'same' || strides === 1);
each([STEPS, ['valid', 'same', 1, EXPLICIT]], ([strides, dilation], pad) => {
  const on = options(strides, pad, dilation);
  const torch = (code) => (inTorch(strides, pad) ? code : undefined);
  const filter = [3, 2, 2, 2];
  const dense = `last(F.conv2d(first(a), b.permute(3, 2, 0, 1), ${on}))`;
  const depthwise = `last(F.conv2d(first(a), b.flatten(2).permute(2, 0, 1)[:, None], groups=2, ${on}))`;
  const shapes = [IMAGE, filter];
  add(
    `conv2d ${on}`,
    shapes,
    (x, w) => tf.conv2d(x, w, strides, pad, 'NHWC', dilation),
    torch(dense),
  );
  add(
    `depthwiseConv2d ${on}`,
    shapes,
    (x, w) => tf.depthwiseConv2d(x, w, strides, pad, 'NHWC', dilation),
    torch(depthwise),
  );
  if (Array.isArray(strides) || Array.isArray(pad)) return;
  add(
    `fused conv2d ${on}`,
    [...shapes, [2]],
    (x, filter, bias) => tf.fused.conv2d({ x, filter, bias, strides, pad, dilations: dilation }),
    torch(`${dense} + c`),
  );
  add(
    `fused depthwiseConv2d ${on}`,
    [...shapes, [4]],
    (x, filter, bias) =>
      tf.fused.depthwiseConv2d({ x, filter, bias, strides, pad, dilations: dilation }),
    torch(`${depthwise} + c`),
  );
  add(
    `conv2d, channels first, ${on}`,
    [[2, 2, 5, 6], shapes[1]],
    (x, w) => tf.conv2d(x, w, strides, pad, 'NCHW', dilation),
    torch(`F.conv2d(a, b.permute(3, 2, 0, 1), ${on})`),
  );
  add(
    `conv1d ${on}`,
    [
      [2, 7, 2],
      [3, 2, 3],
    ],
    (x, w) => tf.conv1d(x, w, strides, pad, 'NWC', dilation),
    torch(`last(F.conv1d(first(a), b.permute(2, 1, 0), ${on}))`),
  );
  if (pad === 1) return;
  add(
    `conv3d ${on}`,
    [VOLUME, [2, 2, 2, 2, 2]],
    (x, w) => tf.conv3d(x, w, strides, pad, 'NDHWC', dilation),
    torch(`last(F.conv3d(first(a), b.permute(4, 3, 0, 1, 2), ${on}))`),
  );
  add(`separableConv2d ${on}`, [IMAGE, filter, [1, 1, 4, 2]], (x, a, b) =>
    tf.separableConv2d(x, a, b, strides, pad, dilation),
  );
});
add('conv2d, rounding up', [IMAGE, [3, 3, 2, 1]], (x, w) =>
  tf.conv2d(x, w, 2, 0, 'NHWC', 1, 'ceil'),
);
add(
  'fused conv2d of one image',
  [
    [4, 4, 2],
    [2, 2, 2, 3],
  ],
  (x, filter) => tf.fused.conv2d({ x, filter, strides: 1, pad: 'same' }),
);
add(
  'fused conv2d, channels first',
  [[2, 2, 4, 3], [2, 2, 2, 3], [3]],
  (x, filter, bias) =>
    tf.fused.conv2d({ x, filter, bias, strides: 1, pad: 'valid', dataFormat: 'NCHW' }),
  'F.conv2d(a, b.permute(3, 2, 0, 1), c)',
);
for (const [strides, pad, size] of [
  [1, 'valid', 5],
  [2, 'valid', 7],
  [2, 'same', 6],
  [2, 1, 5],
]) {
  const torch =
    pad === 'same'
      ? undefined
      : `last(F.conv_transpose2d(first(a), b.permute(3, 2, 0, 1), stride=${strides}, padding=${pad === 1 ? 1 : 0}))`;
  add(
    `conv2dTranspose ${strides} ${pad}`,
    [
      [2, 3, 3, 2],
      [3, 3, 1, 2],
    ],
    (x, w) => tf.conv2dTranspose(x, w, [2, size, size, 1], strides, pad),
    torch,
  );
  if (pad !== 1)
    add(
      `conv3dTranspose ${strides} ${pad}`,
      [
        [1, 3, 3, 3, 2],
        [3, 3, 3, 1, 2],
      ],
      (x, w) => tf.conv3dTranspose(x, w, [1, size, size, size, 1], strides, pad),
    );
}
each(
  [
    ['max', 'avg'],
    [
      [2, 2],
      [3, 1],
      [3, 2],
    ],
    ['valid', 'same', 1],
  ],
  (kind, [size, strides], pad) => {
    const torch = (rank) =>
      pad === 'same'
        ? undefined
        : `last(F.${kind}_pool${rank}d(first(a), ${size}, ${strides}, ${pad === 1 ? 1 : 0}${kind === 'avg' ? ', count_include_pad=False' : ''}))`;
    add(
      `${kind}Pool ${size} ${strides} ${pad}`,
      [IMAGE],
      (x) => ops[`${kind}Pool`](x, size, strides, pad),
      torch(2),
    );
    add(
      `${kind}Pool3d ${size} ${strides} ${pad}`,
      [VOLUME],
      (x) => ops[`${kind}Pool3d`](x, size, strides, pad),
      torch(3),
    );
  },
);
for (const kind of ['max', 'avg']) {
  add(`${kind}Pool of an oblong window`, [IMAGE], (x) =>
    ops[`${kind}Pool`](x, [2, 3], [2, 1], 'same'),
  );
  add(
    `${kind}Pool, rounding up`,
    [IMAGE],
    (x) => ops[`${kind}Pool`](x, 3, 2, 0, 'ceil'),
    `last(F.${kind}_pool2d(first(a), 3, 2, ceil_mode=True))`,
  );
  add(`${kind}Pool of one image`, [[4, 4, 2]], (x) => ops[`${kind}Pool`](x, 2, 2, 'valid'));
  add(`dilated ${kind} pool`, [[1, 6, 6, 1]], (x) => tf.pool(x, 2, kind, 'valid', 2));
}
add('maxPool of negatives', [IMAGE], (x) => tf.maxPool(x.sub(5), 3, 2, 'same'));
add('maxPool3d of negatives', [VOLUME], (x) => tf.maxPool3d(x.sub(5), 2, 2, 'same'));
add('maxPool with ties', [[1, 2, 1, 2]], (x) => tf.maxPool(x.tile([1, 1, 2, 1]), 2, 2, 'valid'));
add('maxPool3d with ties', [[1, 2, 2, 1, 2]], (x) =>
  tf.maxPool3d(x.tile([1, 1, 1, 2, 1]), 2, 2, 'valid'),
);
add(
  'maxPoolWithArgmax',
  [IMAGE],
  (x) => tf.maxPoolWithArgmax(x, 2, 2, 'valid').result,
  'last(F.max_pool2d(first(a), 2))',
);

// Normalising and resizing.
for (const [shape, stats] of [
  [[4, 3], [3]],
  [[2, 4, 3], [3]],
  [[2, 2, 2, 3], [3]],
  [[2, 2, 2, 2, 3], [3]],
  [
    [2, 3, 4],
    [1, 3, 1],
  ],
  [
    [2, 3, 2, 2],
    [1, 3, 1, 1],
  ],
  [
    [4, 3],
    [4, 1],
  ],
  [[4, 3], [1]],
  [[3], []],
]) {
  const on = `${text(shape)} by ${text(stats)}`;
  const torch = '(a - b) / (c.abs() + 0.501).sqrt()';
  add(
    `batchNorm ${on}`,
    [shape, stats, stats, stats, stats],
    (x, mean, v, offset, scale) => tf.batchNorm(x, mean, positive(v), offset, scale),
    `${torch} * e + d`,
  );
  add(
    `batchNorm ${on}, bare`,
    [shape, stats, stats],
    (x, mean, v) => tf.batchNorm(x, mean, positive(v)),
    torch,
  );
}
add(
  'localResponseNormalization',
  [[1, 2, 2, 5]],
  (x) => tf.localResponseNormalization(x, 1, 2, 0.5, 0.75),
  'last(F.local_response_norm(first(a), 3, 1.5, 0.75, 2))',
);
each(
  [
    ['resizeBilinear', 'resizeNearestNeighbor'],
    [
      [6, 8],
      [9, 4],
      [5, 7],
      [2, 3],
      [1, 1],
    ],
    ['plain', 'aligned', 'by centres'],
  ],
  (name, size, mode) => {
    const how = {
      'resizeBilinear aligned': "'bilinear', align_corners=True",
      'resizeBilinear by centres': "'bilinear'",
      'resizeNearestNeighbor plain': "'nearest'",
      'resizeNearestNeighbor by centres': "'nearest-exact'",
    }[`${name} ${mode}`];
    add(
      `${name} to ${size}, ${mode}`,
      [[2, 3, 4, 2]],
      (x) => tf.image[name](x, size, mode === 'aligned', mode === 'by centres'),
      how && `last(F.interpolate(first(a), ${text(size)}, mode=${how}))`,
    );
  },
);
for (const method of ['bilinear', 'nearest'])
  add(`cropAndResize, ${method}`, [[2, 4, 5, 2]], (x) =>
    tf.image.cropAndResize(
      x,
      [
        [0.1, 0.2, 0.8, 0.9],
        [0.6, -0.2, 0.05, 0.7],
        [0, 0, 0.9, 0.45],
      ],
      [1, 0, 1],
      [3, 2],
      method,
    ),
  );
add('flipLeftRight', [IMAGE], tf.image.flipLeftRight, 'a.flip(2)');
add('rgbToGrayscale', [[2, 2, 3]], tf.image.rgbToGrayscale);
add('grayscaleToRGB', [[2, 2, 1]], tf.image.grayscaleToRGB);
add('a rotated constant', [[1, 3, 3, 1]], (x) =>
  x.mul(tf.image.rotateWithOffset(tf.range(0, 9).reshape([1, 3, 3, 1]), Math.PI / 2)),
);
add('a shifted constant', [[1, 3, 3, 1]], (x) =>
  x.mul(tf.image.transform(tf.range(0, 9).reshape([1, 3, 3, 1]), [[1, 0, 1, 0, 1, 0, 0, 0]])),
);
add('dropout', [[3, 4]], (x) => tf.dropout(x, 0.5, undefined, 1));
add(
  'basicLSTMCell',
  [[5, 8], [8], [1, 3], [1, 2], [1, 2]],
  (w, b, x, c, h) => tf.basicLSTMCell(1, w, b, x, c, h)[1],
);

// Losses, with labels and weights that are learnt too.
const { NONE, MEAN, SUM, SUM_BY_NONZERO_WEIGHTS } = tf.Reduction;
const LOSSES = {
  absoluteDifference: (...given) => tf.losses.absoluteDifference(...given),
  meanSquaredError: (...given) => tf.losses.meanSquaredError(...given),
  hingeLoss: (...given) => tf.losses.hingeLoss(...given),
  huberLoss: (a, b, weights, how) => tf.losses.huberLoss(a, b, weights, 0.4, how),
  logLoss: (a, b, weights, how) => tf.losses.logLoss(a, b.sigmoid(), weights, undefined, how),
  cosineDistance: (a, b, weights, how) => tf.losses.cosineDistance(a, b, -1, weights, how),
  sigmoidCrossEntropy: (a, b, weights, how) =>
    tf.losses.sigmoidCrossEntropy(a, b, weights, 0.1, how),
  softmaxCrossEntropy: (a, b, weights, how) =>
    tf.losses.softmaxCrossEntropy(a, b, weights.squeeze(), 0.1, how),
};
each([Object.entries(LOSSES), [NONE, MEAN, SUM, SUM_BY_NONZERO_WEIGHTS]], ([name, loss], how) =>
  add(
    `${name}, ${tf.Reduction[how]}`,
    [
      [3, 4],
      [3, 4],
      [3, 1],
    ],
    (a, b, weights) => loss(a, b, positive(weights), how),
  ),
);
add(
  'softmaxCrossEntropy with padded labels',
  [[3, 4]],
  (x) => tf.losses.softmaxCrossEntropy(tf.oneHot([2, -1, 0], 4), x),
  "F.cross_entropy(a, torch.tensor([2, -100, 0]), reduction='sum') / 3",
);
add(
  'softmaxCrossEntropy of sequences, smoothed',
  [[1, 2, 5]],
  (x) => tf.losses.softmaxCrossEntropy(tf.oneHot([[2, 0]], 5), x, undefined, 0.2),
  'F.cross_entropy(a[0], torch.tensor([2, 0]), label_smoothing=0.2)',
);

// Ops that are made of others, in the middle of a computation.
add('logSigmoid of an activation', [[5]], (x) => tf.logSigmoid(x.mul(3)), 'F.logsigmoid(3 * a)');
add('divNoNan by zeros', [[2, 3], [3]], (a, b) => tf.divNoNan(a, b.add(2).mul([0, 1, 1])));
add('selu of a large input', [[3]], (x) => tf.selu(x.add([100, 0, 0])).mul([0.01, 1, 1]));
const passOn = tf.customGrad((value) => ({ value, gradFunc: (dy) => dy }));
add('a customGrad that returns its input', [[3]], (x) => passOn(x).mul(x));

// Slopes and biases that are not one for each channel.
add(
  'prelu with a slope for each row',
  [
    [2, 3, 2],
    [3, 1],
  ],
  tf.prelu,
);
for (const shape of [[], [1], [3, 1]])
  add(`fused matMul with a bias of ${text(shape)}`, [[3, 2], [2, 4], shape], (a, b, bias) =>
    tf.fused.matMul({ a, b, bias }),
  );
for (const activation of words('elu leakyrelu prelu'))
  add(
    `fused conv2d with slopes and ${activation}`,
    [[1, 2, 2, 1], [1, 1, 1, 2], []],
    (x, filter, bias) =>
      tf.fused.conv2d({
        x,
        filter,
        bias,
        strides: 1,
        pad: 'valid',
        activation,
        preluActivationWeights: tf.tensor([0.5, 2]),
        leakyreluAlpha: 0.3,
      }),
  );

add(
  'tensorScatterUpdate of one place twice',
  [
    [4, 2],
    [3, 2],
  ],
  (a, b) => tf.tensorScatterUpdate(a, ints([[1], [1], [2]]), b),
);
add(
  'stridedSlice without strides',
  [[4, 5]],
  (x) => tf.stridedSlice(x, [1, 0], [3, 4]),
  'a[1:3, :4]',
);
add('einsum with spaces', [[3, 2], [2]], (a, b) => tf.einsum('ij, j -> i', a, b), 'a @ b');
