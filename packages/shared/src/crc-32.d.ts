// crc-32 ships types for its main entry only.
declare module 'crc-32/crc32c.js' {
  const crc32c: { buf(bytes: Uint8Array, seed: number): number };
  export default crc32c;
}
