import * as tf from '@tensorflow/tfjs';

type Attrs = tf.Conv2DBackpropFilterAttrs & { dilations?: number | [number, number] };

/**
 * The gradient of a convolution's filter, as a convolution itself: with the batch as channels, the
 * output's gradient slides over the input, and stride and dilation change places.
 */
export const conv2dBackpropFilter: tf.KernelFunc = ({ inputs, attrs }) => {
  const { x, dy } = inputs as Record<'x' | 'dy', tf.Tensor4D>;
  const {
    filterShape,
    strides,
    dilations = 1,
    pad,
    dimRoundingMode,
    dataFormat,
  } = attrs as unknown as Attrs;
  const conv = tf.backend_util.computeConv2DInfo(
    x.shape,
    filterShape,
    strides,
    dilations,
    pad,
    dimRoundingMode,
    false,
    tf.backend_util.convertConv2DDataFormat(dataFormat),
  );
  const [channel, row, column] = dataFormat === 'NHWC' ? [3, 1, 2] : [1, 2, 3];

  // The stretch of the padded input that the forward pass read. A stride can leave some unread.
  const height = (conv.outHeight - 1) * conv.strideHeight + conv.effectiveFilterHeight;
  const width = (conv.outWidth - 1) * conv.strideWidth + conv.effectiveFilterWidth;
  const { top, left } = conv.padInfo;

  return tf.tidy(() => {
    const padded = tf.pad(tf.transpose(x, [channel, row, column, 0]), [
      [0, 0],
      [top, Math.max(0, height - top - conv.inHeight)],
      [left, Math.max(0, width - left - conv.inWidth)],
      [0, 0],
    ]);
    const gradient = tf.conv2d(
      tf.slice(padded, 0, [-1, height, width, -1]),
      tf.transpose(dy, [row, column, 0, channel]),
      [conv.dilationHeight, conv.dilationWidth],
      'valid',
      'NHWC',
      [conv.strideHeight, conv.strideWidth],
    );
    return tf.transpose(gradient, [1, 2, 0, 3]);
  });
};
