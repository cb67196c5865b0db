/**
 * The kernels of one kind of convolution: the forward pass, and the gradients for its input and its
 * filter. The gradients of each kernel can be computed with the other two.
 */
export interface Family {
  readonly forward: string;
  readonly input: string;
  readonly filter: string;
  readonly isDepthwise: boolean;
  /** The kernel that also adds a bias and applies an activation. */
  readonly fused?: string;
}

export const CONV_2D: Family = {
  forward: 'Conv2D',
  input: 'Conv2DBackpropInput',
  filter: 'Conv2DBackpropFilter',
  isDepthwise: false,
  fused: 'FusedConv2D',
};

export const CONV_3D: Family = {
  forward: 'Conv3D',
  input: 'Conv3DBackpropInputV2',
  filter: 'Conv3DBackpropFilterV2',
  isDepthwise: false,
};

export const DEPTHWISE: Family = {
  forward: 'DepthwiseConv2dNative',
  input: 'DepthwiseConv2dNativeBackpropInput',
  filter: 'DepthwiseConv2dNativeBackpropFilter',
  isDepthwise: true,
  fused: 'FusedDepthwiseConv2D',
};

export const FAMILIES: Family[] = [CONV_2D, CONV_3D, DEPTHWISE];
