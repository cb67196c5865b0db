// Every layer of TensorFlow.js with its options, each as a small model.
//
// A case may have: `training`, to run it in training mode; `tokens`, for inputs from 0 to 3;
// `isRandom`, if training draws noise; `wrongOnStock`, if stock's CPU backend miscomputes it;
// `notOnStock`, the warning that it must give; and `torch`, the same thing as a PyTorch expression
// of the inputs `x` and `y` and the weights `w`, with the helpers of layer_reference.py.
import * as tf from '@tensorflow/tfjs';

const { layers: L } = tf;
const VECTOR = [3, 4];
const SEQUENCE = [2, 5, 4];
const IMAGE = [2, 6, 5, 3];
const VOLUME = [2, 3, 4, 3, 2];
const STEPS = [2, 3, 4];
const TOKENS = [3, 4];
const FIRST = { dataFormat: 'channelsFirst' };
const WINDOW = { filters: 2, kernelSize: 2 };
const SMOOTH = { units: 3, recurrentActivation: 'sigmoid' };

export const CASES = [];

/** Adds a model, given as a function of its symbolic inputs. */
function model(name, shapes, connect, traits = {}) {
  CASES.push({ name, shapes, connect, ...traits });
}

/** Adds a model of one layer. */
function layer(kind, shapes, options = {}, traits = {}) {
  const list = Array.isArray(shapes[0]) ? shapes : [shapes];
  const mode = traits.training ? ' in training' : '';
  const name = `${kind} ${JSON.stringify(options)} on ${list.join(' and ')}${mode}`;
  const connect = (...xs) => L[kind](structuredClone(options)).apply(xs.length > 1 ? xs : xs[0]);
  model(name, list, connect, traits);
}

const chain = (x, ...steps) => steps.reduce((value, step) => step.apply(value), x);

for (const [activation, torch] of Object.entries({
  linear: 'z',
  relu: 'F.relu(z)',
  relu6: 'F.relu6(z)',
  elu: 'F.elu(z)',
  selu: 'F.selu(z)',
  sigmoid: 'z.sigmoid()',
  hardSigmoid: '(0.2 * z + 0.5).clamp(0, 1)',
  tanh: 'z.tanh()',
  softplus: 'F.softplus(z)',
  softsign: 'F.softsign(z)',
  softmax: 'z.softmax(-1)',
  logSoftmax: 'z.log_softmax(-1)',
  swish: 'F.silu(z)',
  mish: 'F.mish(z)',
  gelu: 'F.gelu(z)',
  gelu_new: 'F.gelu(z, approximate="tanh")',
})) {
  const notOnStock = activation === 'gelu_new' ? 'gelu_new' : undefined;
  layer('activation', SEQUENCE, { activation }, { notOnStock, torch: `(lambda z: ${torch})(x)` });
  layer(
    'dense',
    VECTOR,
    { units: 3, activation },
    { notOnStock, torch: `(lambda z: ${torch})(x @ w[0] + w[1])` },
  );
}
layer('dense', SEQUENCE, { units: 2, useBias: false }, { torch: 'x @ w[0]' });
layer('dense', VOLUME, { units: 3, kernelRegularizer: 'l1l2' }, { torch: 'x @ w[0] + w[1]' });
layer('reLU', VECTOR, { maxValue: 0.5 }, { torch: 'x.clamp(0, 0.5)' });
layer('leakyReLU', VECTOR, { alpha: 0.1 }, { torch: 'F.leaky_relu(x, 0.1)' });
layer('thresholdedReLU', VECTOR, { theta: 0.3 }, { torch: 'F.threshold(x, 0.3, 0)' });
layer('elu', VECTOR, {}, { torch: 'F.elu(x)' });
layer('elu', VECTOR, { alpha: 0.3 }, { torch: 'F.elu(x, 0.3)', notOnStock: 'alpha' });
for (const [shape, options] of [
  [VECTOR, {}],
  [IMAGE, { sharedAxes: [1, 2] }],
  [SEQUENCE, { sharedAxes: 2 }],
])
  layer('prelu', shape, options, { torch: 'torch.where(x > 0, x, x * w[0])' });
layer('softmax', VECTOR, {}, { torch: 'x.softmax(-1)' });
layer('softmax', SEQUENCE, {}, { torch: 'x.softmax(-1)' });
for (const axis of [1, -2, [2]])
  layer(
    'softmax',
    IMAGE,
    { axis },
    { torch: `x.softmax(${axis})`, notOnStock: 'softmax on another axis' },
  );
layer('softmax', IMAGE, { axis: [1, 2] }, { torch: '(x - x.logsumexp((1, 2), True)).exp()' });

for (const [kind, shape] of [
  ['conv1d', SEQUENCE],
  ['conv2d', IMAGE],
  ['conv3d', VOLUME],
]) {
  layer(kind, shape, WINDOW, { torch: 'conv(x, *w)' });
  layer(kind, shape, { ...WINDOW, strides: 2, useBias: false }, { torch: 'conv(x, *w, stride=2)' });
  layer(kind, shape, { ...WINDOW, dilationRate: 2 }, { torch: 'conv(x, *w, dilation=2)' });
  layer(
    kind,
    shape,
    { ...WINDOW, padding: 'same', activation: 'tanh' },
    { torch: 'conv(x, *w, padding="same").tanh()' },
  );
  layer(kind, shape, { ...WINDOW, padding: 'same', strides: 2 });
  if (kind !== 'conv1d')
    layer(kind, shape, { ...WINDOW, ...FIRST }, { torch: 'first(conv(last(x), *w))' });
}
for (const dilationRate of [1, 2]) {
  layer(
    'conv1d',
    SEQUENCE,
    { filters: 2, kernelSize: 3, padding: 'causal', dilationRate },
    {
      torch: `conv(F.pad(x, (0, 0, ${2 * dilationRate}, 0)), *w, dilation=${dilationRate})`,
      notOnStock: 'causal',
    },
  );
}
layer(
  'conv1d',
  SEQUENCE,
  { ...WINDOW, padding: 'causal', strides: 2 },
  { torch: 'conv(F.pad(x, (0, 0, 1, 0)), *w, stride=2)', notOnStock: 'causal' },
);
layer(
  'conv2d',
  IMAGE,
  { filters: 2, kernelSize: [3, 1], strides: [1, 2], activation: 'elu' },
  { torch: 'F.elu(conv(x, *w, stride=(1, 2)))' },
);
for (const [kind, shape] of [
  ['conv2dTranspose', IMAGE],
  ['conv3dTranspose', VOLUME],
]) {
  layer(kind, shape, WINDOW, { torch: 'conv_transpose(x, *w)' });
  layer(
    kind,
    shape,
    { ...WINDOW, strides: 2, ...FIRST },
    { torch: 'first(conv_transpose(last(x), *w, stride=2))' },
  );
  layer(kind, shape, { filters: 2, kernelSize: 3, strides: 2, padding: 'same' });
}
layer(
  'depthwiseConv2d',
  IMAGE,
  { kernelSize: 2, depthMultiplier: 2 },
  { torch: 'depthwise(x, w[0]) + w[1]' },
);
layer(
  'depthwiseConv2d',
  IMAGE,
  { kernelSize: 2, strides: 2, ...FIRST },
  { torch: 'first(depthwise(last(x), w[0], stride=2) + w[1])' },
);
layer('depthwiseConv2d', IMAGE, { kernelSize: 3, padding: 'same', depthwiseRegularizer: 'l1l2' });
layer(
  'separableConv2d',
  IMAGE,
  { ...WINDOW, depthMultiplier: 2 },
  { torch: 'conv(depthwise(x, w[0]), *w[1:])' },
);
layer(
  'separableConv2d',
  IMAGE,
  { ...WINDOW, dilationRate: 2 },
  { torch: 'conv(depthwise(x, w[0], dilation=2), *w[1:])' },
);
layer('separableConv2d', IMAGE, { ...WINDOW, strides: 2, padding: 'same' });
for (const useBias of [true, false]) {
  layer(
    'separableConv2d',
    IMAGE,
    { ...WINDOW, ...FIRST, useBias },
    {
      torch: 'first(conv(depthwise(last(x), w[0]), *w[1:]))',
      notOnStock: useBias ? 'separable' : undefined,
    },
  );
}

for (const [kind, pool] of [
  ['max', 'max'],
  ['average', 'avg'],
]) {
  for (const [rank, shape] of [
    [1, SEQUENCE],
    [2, IMAGE],
    [3, VOLUME],
  ]) {
    const [name, torch] = [`${kind}Pooling${rank}d`, `F.${pool}_pool${rank}d`];
    layer(name, shape, { poolSize: 2, strides: 1 }, { torch: `last(${torch}(first(x), 2, 1))` });
    layer(name, shape, { poolSize: 3, strides: 2, padding: 'same' });
    if (rank > 1) layer(name, shape, { poolSize: 2, ...FIRST }, { torch: `${torch}(x, 2)` });
  }
}
for (const [kind, reduce] of [
  ['Max', 'amax'],
  ['Average', 'mean'],
]) {
  layer(`global${kind}Pooling1d`, SEQUENCE, {}, { torch: `x.${reduce}(1)` });
  layer(`global${kind}Pooling2d`, IMAGE, {}, { torch: `x.${reduce}((1, 2))` });
  layer(`global${kind}Pooling2d`, IMAGE, FIRST, { torch: `x.${reduce}((2, 3))` });
}

for (const shape of [VECTOR, SEQUENCE, IMAGE, VOLUME]) {
  const notOnStock = (kind) => (shape.length > 4 ? `${kind} normalization above` : undefined);
  for (const axis of shape.length > 2 ? [-1, 1, -2] : [-1]) {
    for (const training of [false, true]) {
      layer(
        'batchNormalization',
        shape,
        { axis },
        {
          training,
          notOnStock: notOnStock('batch'),
          wrongOnStock: axis !== -1 && shape.length < 5,
          torch: `F.batch_norm(x.movedim(${axis}, 1), w[2], w[3], w[0], w[1], ${Number(training)} > 0, eps=1e-3).movedim(1, ${axis})`,
        },
      );
    }
    layer(
      'layerNormalization',
      shape,
      { axis },
      {
        notOnStock: notOnStock('layer'),
        torch: `F.layer_norm(x.movedim(${axis}, -1), w[0].shape, *w, eps=1e-3).movedim(-1, ${axis})`,
      },
    );
  }
}
for (const [options, affine] of [
  [{ scale: false }, '+ w[0]'],
  [{ center: false }, '* w[0]'],
  [{ scale: false, center: false }, ''],
]) {
  layer('batchNormalization', IMAGE, options, {
    training: true,
    torch: `last(F.batch_norm(first(x), None, None, training=True, eps=1e-3)) ${affine}`,
  });
  layer('batchNormalization', SEQUENCE, { ...options, axis: 1 }, { training: true });
  layer('batchNormalization', VECTOR, options);
  layer('layerNormalization', SEQUENCE, options, {
    torch: `F.layer_norm(x, (4,), eps=1e-3) ${affine}`,
  });
}
layer(
  'layerNormalization',
  IMAGE,
  { axis: [-2, -1] },
  { torch: 'F.layer_norm(x, (5, 3), *w, eps=1e-3)' },
);

layer('flatten', IMAGE, {}, { torch: 'x.flatten(1)' });
layer('flatten', IMAGE, FIRST, { torch: 'last(x).flatten(1)' });
layer('reshape', SEQUENCE, { targetShape: [-1, 2] }, { torch: 'x.reshape(2, -1, 2)' });
layer('permute', IMAGE, { dims: [3, 1, 2] }, { torch: 'first(x)' });
layer('repeatVector', VECTOR, { n: 2 }, { torch: 'x[:, None].repeat(1, 2, 1)' });
layer('masking', SEQUENCE, { maskValue: 9 }, { torch: 'x' });
layer('rescaling', IMAGE, { scale: 2, offset: -1 }, { torch: '2 * x - 1' });
layer(
  'zeroPadding2d',
  IMAGE,
  {
    padding: [
      [1, 0],
      [2, 1],
    ],
  },
  { torch: 'F.pad(x, (0, 0, 2, 1, 1, 0))' },
);
layer('zeroPadding2d', IMAGE, { padding: 1, ...FIRST }, { torch: 'F.pad(x, (1, 1, 1, 1))' });
layer(
  'cropping2D',
  IMAGE,
  {
    cropping: [
      [1, 0],
      [1, 2],
    ],
  },
  { torch: 'x[:, 1:, 1:-2]' },
);
layer('cropping2D', IMAGE, { cropping: 1, ...FIRST }, { torch: 'x[..., 1:-1, 1:-1]' });
layer(
  'upSampling2d',
  IMAGE,
  { size: [2, 3], ...FIRST },
  { torch: 'F.interpolate(x, scale_factor=(2, 3))' },
);
layer('upSampling2d', IMAGE, { interpolation: 'bilinear' });
layer(
  'resizing',
  IMAGE,
  { height: 4, width: 8 },
  {
    notOnStock: 'resizing',
    torch: 'last(F.interpolate(first(x), (4, 8), mode="bilinear", align_corners=True))',
  },
);
layer(
  'resizing',
  IMAGE,
  { height: 4, width: 8, interpolation: 'nearest' },
  { notOnStock: 'resizing' },
);
layer(
  'centerCrop',
  IMAGE,
  { height: 4, width: 3 },
  { notOnStock: 'CenterCrop', torch: 'x[:, 1:5, 1:4]' },
);
model(
  'centerCrop after another layer',
  [IMAGE],
  (x) => chain(x, L.conv2d(WINDOW), L.centerCrop({ height: 3, width: 2 })),
  { torch: 'conv(x, *w)[:, 1:4, 1:3]' },
);
layer(
  'embedding',
  TOKENS,
  { inputDim: 4, outputDim: 3 },
  { tokens: true, torch: 'w[0][x.long()]' },
);
layer(
  'categoryEncoding',
  TOKENS,
  { numTokens: 5, outputMode: 'count' },
  { tokens: true, notOnStock: 'CategoryEncoding', torch: 'F.one_hot(x.long(), 5).sum(1)' },
);

for (const kind of ['dropout', 'spatialDropout1d', 'gaussianDropout', 'alphaDropout']) {
  layer(kind, SEQUENCE, { rate: 0.3 }, { torch: 'x' });
  layer(kind, SEQUENCE, { rate: 0.3 }, { training: true, isRandom: true });
}
for (const kind of ['dropout', 'alphaDropout'])
  layer(
    kind,
    SEQUENCE,
    { rate: 0.3, noiseShape: [null, 1, 4] },
    { training: true, isRandom: true },
  );
layer('gaussianNoise', VECTOR, { stddev: 0.3 }, { training: true, isRandom: true });

for (const [kind, torch] of Object.entries({
  add: 'x + y',
  multiply: 'x * y',
  average: '(x + y) / 2',
  maximum: 'x.maximum(y)',
  minimum: 'x.minimum(y)',
})) {
  layer(kind, [SEQUENCE, SEQUENCE], {}, { torch });
  layer(kind, [SEQUENCE, [2, 1, 4]], {}, { torch });
  layer(kind, [SEQUENCE, [2, 4]], {}, { torch: `(lambda y: ${torch})(y[:, None])` });
}
for (const axis of [-1, -2, -3, 1])
  layer('concatenate', [IMAGE, IMAGE], { axis }, { torch: `torch.cat((x, y), ${axis})` });
layer(
  'dot',
  [VECTOR, VECTOR],
  { axes: -1, normalize: true },
  { torch: 'F.cosine_similarity(x, y)[:, None]' },
);
layer('dot', [SEQUENCE, SEQUENCE], { axes: 1 }, { torch: 'x.mT @ y' });
layer('dot', [SEQUENCE, [2, 4, 3]], { axes: [-1, -2] }, { torch: 'x @ y' });
layer('dot', [SEQUENCE, [2, 4]], { axes: [2, 1] }, { torch: 'torch.einsum("btf,bf->bt", x, y)' });
layer('dot', [[2, 5], SEQUENCE], { axes: 1 }, { torch: 'torch.einsum("bt,btf->bf", x, y)' });

// PyTorch's GRU applies its reset gate after the product, so it is another function.
for (const kind of ['simpleRNN', 'gru', 'lstm']) {
  const torch = (text) => (kind === 'gru' ? {} : { torch: text });
  layer(kind, STEPS, { ...SMOOTH, returnSequences: true }, torch('recur(x, *w)'));
  layer(
    kind,
    STEPS,
    { ...SMOOTH, goBackwards: true, returnState: true },
    torch('recur(x.flip(1), *w)[:, -1]'),
  );
  layer(kind, [2, 1, 4], SMOOTH, torch('recur(x, *w)[:, -1]'));
  layer(kind, STEPS, { units: 1, useBias: false, recurrentRegularizer: 'l1l2' });
  layer(
    kind,
    STEPS,
    { ...SMOOTH, dropout: 0.3, recurrentDropout: 0.3 },
    { training: true, isRandom: true },
  );
  model(
    `rnn of a ${kind} cell`,
    [STEPS],
    (x) => L.rnn({ cell: L[`${kind}Cell`](SMOOTH) }).apply(x),
    torch('recur(x, *w)[:, -1]'),
  );
}
model(
  'rnn of stacked cells',
  [STEPS],
  (x) =>
    L.rnn({
      cell: L.stackedRNNCells({ cells: [L.lstmCell(SMOOTH), L.simpleRNNCell({ units: 2 })] }),
    }).apply(x),
  { torch: 'recur(recur(x, *w[:3]), *w[3:])[:, -1]' },
);
const lstm = (options) => L.lstm({ ...SMOOTH, ...options });
const sequenceLstm = () => lstm({ returnSequences: true });
for (const [mergeMode, merge] of [
  ['concat', 'torch.cat((a, b), -1)'],
  ['sum', 'a + b'],
  ['ave', '(a + b) / 2'],
  ['mul', 'a * b'],
  [null, 'a'],
]) {
  model(
    `bidirectional, merged by ${mergeMode}`,
    [STEPS],
    (x) => L.bidirectional({ layer: sequenceLstm(), mergeMode }).apply(x),
    { torch: `(lambda a, b: ${merge})(recur(x, *w[:3]), recur(x.flip(1), *w[3:]).flip(1))` },
  );
}
model(
  'bidirectional rnn of a cell',
  [STEPS],
  (x) => L.bidirectional({ layer: L.rnn({ cell: L.gruCell(SMOOTH) }) }).apply(x),
  { notOnStock: 'bidirectional' },
);
model('an LSTM after one with an initial state', [STEPS, [2, 3], [2, 3]], (...xs) =>
  chain(xs, sequenceLstm(), lstm()),
);
model('a GRU after a bidirectional one with an initial state', [STEPS, [2, 3], [2, 3]], (...xs) =>
  chain(xs, L.bidirectional({ layer: L.gru({ ...SMOOTH, returnSequences: true }) }), L.gru(SMOOTH)),
);
for (const options of [
  {},
  { padding: 'same', returnSequences: true },
  { strides: 2, returnState: true },
  { dilationRate: 2 },
  FIRST,
])
  layer('convLstm2d', VOLUME, { ...WINDOW, recurrentActivation: 'sigmoid', ...options });
model(
  'convLstm2d with an initial state',
  [VOLUME, [2, 3, 2, 2], [2, 3, 2, 2]],
  (...xs) => L.convLstm2d({ ...WINDOW, recurrentActivation: 'sigmoid' }).apply(xs),
  { notOnStock: 'convLstm2d' },
);
model(
  'timeDistributed dense',
  [SEQUENCE],
  (x) => L.timeDistributed({ layer: L.dense({ units: 2 }) }).apply(x),
  { torch: 'x @ w[0] + w[1]' },
);
model(
  'timeDistributed model',
  [VOLUME],
  (x) =>
    L.timeDistributed({
      layer: tf.sequential({
        layers: [L.conv2d({ ...WINDOW, inputShape: VOLUME.slice(2) }), L.flatten()],
      }),
    }).apply(x),
  { torch: 'conv(x.flatten(0, 1), *w).reshape(2, 3, -1)' },
);

const embed = () => L.embedding({ inputDim: 4, outputDim: 3, maskZero: true });
const skippingZeros = (sequence, weights) =>
  `torch.cat([recur(s[t > 0][None], *${weights})[:, -1] for s, t in zip(${sequence}, x)])`;
model(
  'a tensor that a layer takes twice and a later one takes too',
  [VECTOR],
  (x) => {
    const hidden = L.activation({ activation: 'tanh' }).apply(x);
    return L.add().apply([L.multiply().apply([hidden, hidden, hidden]), hidden]);
  },
  { notOnStock: 'takes twice', torch: 'x.tanh() ** 3 + x.tanh()' },
);
model('a tensor that its last layer takes twice', [VECTOR], (x) => {
  const hidden = L.activation({ activation: 'tanh' }).apply(x);
  return L.multiply().apply([hidden, hidden]);
});

const masked = (name, connect, traits) =>
  model(`a mask ${name}`, [TOKENS], connect, { tokens: true, ...traits });
masked('beside an unmasked branch that a layer takes twice', (x) => {
  const unmasked = chain(x, L.embedding({ inputDim: 4, outputDim: 3 }), lstm());
  return L.concatenate().apply([unmasked, chain(x, embed(), lstm()), unmasked]);
});
masked('into an LSTM', (x) => chain(x, embed(), lstm()), {
  torch: skippingZeros('w[0][x.long()]', 'w[1:]'),
});
masked('through two layers', (x) =>
  chain(x, embed(), L.bidirectional({ layer: sequenceLstm() }), L.gru(SMOOTH)),
);
masked('through concatenate', (x) =>
  lstm().apply(L.concatenate().apply([embed().apply(x), embed().apply(x)])),
);
masked('through add', (x) => lstm().apply(L.add().apply([embed().apply(x), embed().apply(x)])), {
  notOnStock: 'merging',
  torch: skippingZeros('(w[0] + w[1])[x.long()]', 'w[2:]'),
});
masked('before a softmax layer', (x) => chain(x, embed(), lstm(), L.softmax()), {
  notOnStock: 'softmax layer',
  torch: `${skippingZeros('w[0][x.long()]', 'w[1:]')}.softmax(-1)`,
});
masked(
  'in a two-layer decoder',
  (x) => {
    const [, ...state] = chain(x, embed(), lstm({ returnState: true }));
    return chain([embed().apply(x), ...state], sequenceLstm(), lstm());
  },
  { notOnStock: 'after a masked one' },
);
