import { types } from 'node:util';
import { encode } from 'cbor2';

const START_OF_ARRAY = Uint8Array.of(0x9f);
const START_OF_MAP = Uint8Array.of(0xbf);
const END = Uint8Array.of(0xff);
/** Starts a string of bytes whose length follows in eight bytes. */
const LONG_BYTE_STRING = 0x5b;

/** A value as CBOR, in pieces. Typed arrays come as views of their own memory, so none is copied. */
export function* cborPieces(value: unknown): Generator<Uint8Array> {
  if (types.isTypedArray(value)) {
    // This yields the array's tag: an empty array encodes as the tag plus one byte for its empty
    // content.
    yield encode(value.slice(0, 0)).subarray(0, -1);
    const header = Buffer.alloc(9, LONG_BYTE_STRING);
    header.writeBigUInt64BE(BigInt(value.byteLength), 1);
    yield header;
    yield bytesOf(value);
  } else if (typeof value === 'object' && value !== null) {
    const isArray = Array.isArray(value);
    yield isArray ? START_OF_ARRAY : START_OF_MAP;
    for (const part of isArray ? value : Object.entries(value).flat()) yield* cborPieces(part);
    yield END;
  } else yield encode(value);
}

export function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}
