// Calls into a PJRT plugin through koffi.
//
// Each PJRT function takes a pointer to a struct of 8-byte words: its size, a pointer to
// extensions, and then the call's fields, results included. It returns an error, or null.
import type Koffi from 'koffi';
import type { LibraryHandle } from 'koffi';

type NativeFunction = ReturnType<LibraryHandle['func']>;

/** The functions in use, by their position in the plugin's table. */
const POSITIONS = {
  Error_Destroy: 0,
  Error_Message: 1,
  Plugin_Initialize: 3,
  Event_Destroy: 5,
  Event_Await: 8,
  Client_Create: 10,
  Client_PlatformName: 12,
  Client_AddressableDevices: 16,
  Client_Compile: 20,
  Client_BufferFromHostBuffer: 22,
  DeviceDescription_Kind: 26,
  Device_GetDescription: 29,
  Executable_Destroy: 40,
  Executable_Serialize: 49,
  LoadedExecutable_Destroy: 50,
  LoadedExecutable_GetExecutable: 51,
  LoadedExecutable_Execute: 55,
  Executable_DeserializeAndLoad: 56,
  Buffer_Destroy: 58,
  Buffer_ToHostBuffer: 70,
} as const;

type FunctionName = keyof typeof POSITIONS;
/** A number, an address, or an array whose address is meant. */
export type Word = number | bigint | ArrayBufferView;

/** The words of the table before its functions: its size, extensions and version. */
const TABLE_HEADER = 5;
const STRUCT_HEADER = 2;
/** Later versions of PJRT add fields at the end of a struct, and must find zeros there. */
const STRUCT_WORDS = 40;
/** cuDNN overflows the stack that koffi gives a call by default. */
const STACK_BYTES = 8 * 2 ** 20;
const RTLD_LAZY = 1;

/** An error that the plugin returned. */
export class PjrtError extends Error {}

export class PjrtApi {
  readonly #koffi: typeof Koffi;
  readonly #prototype: ReturnType<typeof Koffi.proto>;
  readonly #functions = new Map<string, NativeFunction>();
  readonly #struct = new BigUint64Array(STRUCT_WORDS);
  readonly #fields = this.#struct.subarray(STRUCT_HEADER);
  /** What the present call points to, which must not be collected before the call has returned. */
  readonly #pinned = new Set<Word[]>();

  constructor(koffi: typeof Koffi, plugin: string) {
    this.#koffi = koffi;
    koffi.config({ sync_stack_size: STACK_BYTES, async_stack_size: STACK_BYTES });
    const table = koffi.load(plugin).func('void *GetPjrtApi()');
    // koffi would unload the plugin when this thread ends, while XLA's own threads still run in it.
    koffi.load(null).func('void *dlopen(const char *, int)')(plugin, RTLD_LAZY);
    const count = Math.max(...Object.values(POSITIONS)) + 1;
    const addresses = this.wordsAt(table(), TABLE_HEADER + count).subarray(TABLE_HEADER);
    this.#prototype = koffi.proto('uint64_t', ['void *']);
    for (const [name, position] of Object.entries(POSITIONS)) {
      if (addresses[position])
        this.#functions.set(name, koffi.decode(addresses[position], this.#prototype));
    }
  }

  has(name: FunctionName): boolean {
    return this.#functions.has(name);
  }

  /** Gives the struct's fields, which last until the next call. */
  call(name: FunctionName, ...fields: Word[]): BigUint64Array {
    const error = this.#invoke(name, fields);
    if (error) throw this.#toError(error);
    return this.#fields;
  }

  /** Calls a function that the plugin has handed out to free an object with. */
  callDeleter(deleter: bigint, object: bigint): void {
    this.#koffi.decode(deleter, this.#prototype)(object);
  }

  /** Makes the call on a thread of libuv's. The fields must not point into JavaScript's memory. */
  callAsync(name: FunctionName, ...fields: bigint[]): Promise<void> {
    const struct = new BigUint64Array(STRUCT_WORDS);
    struct.set([BigInt(8 * (STRUCT_HEADER + fields.length)), 0n, ...fields]);
    const pin = [struct];
    this.#pinned.add(pin);
    return new Promise((resolve, reject) => {
      this.#find(name).async(this.addressOf(struct), (failure: unknown, error: bigint) => {
        this.#pinned.delete(pin);
        if (failure || error) reject(failure ?? this.#toError(error));
        else resolve();
      });
    });
  }

  /**
   * An array of words for a field to point to. Pass it to `call`, together with every array that it
   * points to.
   */
  words(values: readonly Word[], spare = 0): BigUint64Array {
    const words = new BigUint64Array(values.length + spare);
    for (let index = 0; index < values.length; index++) words[index] = this.#toWord(values[index]);
    return words;
  }

  /** Keeps arrays alive during `work`, for a call that reaches them only through other arrays. */
  pinning<Result>(arrays: Word[], work: () => Result): Result {
    this.#pinned.add(arrays);
    try {
      return work();
    } finally {
      this.#pinned.delete(arrays);
    }
  }

  addressOf(view: ArrayBufferView): bigint {
    // A small array lives on V8's heap, where it can move, until its buffer is asked for.
    return view.buffer.byteLength > 0 ? BigInt(this.#koffi.address(view)) : 0n;
  }

  wordsAt(address: bigint, count: number): BigUint64Array {
    return BigUint64Array.from(this.#koffi.decode(address, 'uint64_t', count), BigInt);
  }

  bytesAt(address: bigint, length: bigint): Buffer {
    return Buffer.from(this.#koffi.decode(address, 'uint8_t', Number(length)));
  }

  #invoke(name: FunctionName, fields: Word[]): bigint | number {
    const struct = this.#struct.fill(0n);
    struct[0] = BigInt(8 * (STRUCT_HEADER + fields.length));
    for (let index = 0; index < fields.length; index++)
      this.#fields[index] = this.#toWord(fields[index]);
    return this.pinning(fields, () => this.#find(name)(struct));
  }

  #toWord(value: Word): bigint {
    return typeof value === 'object' ? this.addressOf(value) : BigInt(value);
  }

  #find(name: FunctionName): NativeFunction {
    const found = this.#functions.get(name);
    if (!found) throw new PjrtError(`the plugin has no PJRT_${name}`);
    return found;
  }

  #toError(error: bigint | number): PjrtError {
    // These two functions return void, so their return value must not be checked as an error.
    this.#invoke('Error_Message', [error, 0, 0]);
    const message = this.bytesAt(this.#fields[1], this.#fields[2]).toString();
    this.#invoke('Error_Destroy', [error]);
    return new PjrtError(message);
  }
}
