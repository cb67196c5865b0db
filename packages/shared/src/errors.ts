/**
 * The base of every error that sidelog raises. Tell errors apart by `code`: they cross threads,
 * and each package carries its own copy of this class, so `instanceof` cannot be relied on.
 */
export class SidelogError extends Error {
  override readonly name: string = 'SidelogError';
  /** A stable name for the cause, such as `ERR_INVALID_ARGUMENT`. */
  readonly code: string;

  constructor(code: `ERR_${string}`, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** An error as plain data, because structured cloning drops an `Error`'s `code`. */
export interface PlainError {
  code: `ERR_${string}`;
  message: string;
}

/** The `code` of a sidelog or system error, if it has one. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

/** The message of whatever was thrown. */
export function messageOf(error: unknown): string {
  return String((error as { message?: unknown } | null | undefined)?.message ?? error);
}

/**
 * Converts whatever was thrown to data that can cross threads. Errors that are not ours get
 * `fallbackCode`.
 */
export function toPlainError(error: unknown, fallbackCode: PlainError['code']): PlainError {
  const ours = (error as Partial<Error> | null | undefined)?.name === 'SidelogError';
  return { code: ours ? (error as PlainError).code : fallbackCode, message: messageOf(error) };
}

/** Revives an error that came from another thread. */
export function fromPlainError({ code, message }: PlainError): SidelogError {
  return new SidelogError(code, message);
}
