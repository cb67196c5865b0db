/** The most that one call may hold. Anything past these is refused at the call. */
export const LIMITS = {
  tagLength: 4096,
  /** Numbers in an array, and pixels in a picture, grid or video. */
  values: 134_217_728,
  bytes: 1_073_741_824,
  textLength: 67_108_864,
  boxes: 100_000,
  /** The longest side that a GIF can have. */
  videoSide: 65_535,
} as const;
