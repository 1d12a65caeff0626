/**
 * Writes what goes to the addon into one buffer, which `native/frame.rs` reads in place.
 * Node-API would convert each string and property by itself, at several times the cost.
 */

import { types } from "node:util";

import { DEEPEST, isPlainObject, time } from "./convert.js";
import { invalid, translate } from "./errors.js";

/** The byte before each value. */
const enum Kind {
  Null,
  False,
  True,
  Number,
  Text,
  Json,
  Array,
  Object,
}

/** Up to this length, a loop here is quicker than a call into Node. */
const SHORT_TEXT = 40;
/** Past any input that the library takes; it only ends one that repeats a part without end. */
const LARGEST = 2 ** 28;
const NOT_UTF8 = 0xff;
const encoder = new TextEncoder();

export class Frame {
  /** What it starts with, and returns to after a large call. */
  readonly home: Buffer = Buffer.alloc(16_384);
  bytes = this.home;
  end = 0;
  #view = viewOf(this.home);
  readonly #homeView = this.#view;
  /** Where a token goes. `encodeInto` is quicker than `write`, but takes no offset. */
  readonly #firstText = this.home.subarray(4);
  /** The last large buffer, until it is collected. Fresh pages cost more than writing to them. */
  #spare?: WeakRef<Buffer>;

  reset(): void {
    this.bytes = this.home;
    this.#view = this.#homeView;
    this.end = 0;
  }

  /** What has been written since `start`. */
  since(start: number): Uint8Array {
    return new Uint8Array(this.bytes.buffer, start, this.end - start);
  }

  /** Writes a value, and gives its bytes. */
  of(value: unknown, what: string): Uint8Array {
    const start = this.end;
    this.value(value, what);
    return this.since(start);
  }

  byte(byte: number): void {
    this.#reserve(1);
    this.bytes[this.end++] = byte;
  }

  /** Leaves room for a length or a count, which `fill` gives once it is known. */
  blank(): number {
    this.#reserve(4);
    return (this.end += 4) - 4;
  }

  fill(blank: number, count = this.end - blank - 4): void {
    this.#view.setUint32(blank, count, true);
  }

  /** Its length in bytes, then its UTF-8. */
  text(text: string): void {
    this.#reserve(4 + 3 * text.length);
    const { bytes } = this;
    const start = this.end + 4;
    let { length } = text;
    if (length > SHORT_TEXT || !copyAscii(text, bytes, start)) {
      length =
        start === 4 && bytes === this.home
          ? encoder.encodeInto(text, this.#firstText).written
          : bytes.write(text, start);
      // Both replace half a surrogate pair in silence. The addon must refuse it.
      if (length !== text.length && !text.isWellFormed()) bytes[start] = NOT_UTF8;
    }
    this.#view.setUint32(start - 4, length, true);
    this.end = start + length;
  }

  /** JSON text, for the library's own reader. */
  json(json: string): void {
    this.byte(Kind.Json);
    this.text(json);
  }

  /**
   * What `JSON.stringify` would say, with every digit of a `bigint`. It refuses what that would
   * drop or change in silence: `NaN`, a `Map`, a function.
   */
  value(value: unknown, what: string, depth = 0): void {
    if (typeof value === "string") {
      this.byte(Kind.Text);
      this.text(value);
    } else if (typeof value === "number") {
      this.#number(value, what);
    } else if (typeof value === "boolean") {
      this.byte(value ? Kind.True : Kind.False);
    } else if (value === null) {
      this.byte(Kind.Null);
    } else if (typeof value === "object") {
      if (depth > DEEPEST) throw holds(what, "a cycle, or too many levels");
      this.#object(value, what, depth + 1);
    } else if (typeof value !== "bigint") {
      throw holds(what, `a value of type ${typeof value}, which is not JSON`);
    } else if (value < -(2n ** 63n) || value >= 2n ** 64n) {
      throw holds(what, "an integer wider than 64 bits");
    } else {
      this.json(String(value));
    }
  }

  #number(number: number, what: string): void {
    if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) {
      this.#reserve(9);
      this.bytes[this.end] = Kind.Number;
      this.#view.setFloat64(this.end + 1, number, true);
      this.end += 9;
    } else if (Number.isFinite(number)) {
      // The digits that a verifier elsewhere would be sent, which are not the exact ones.
      this.json(String(number));
    } else {
      throw holds(what, `${String(number)}, which is not JSON`);
    }
  }

  #object(object: object, what: string, depth: number): void {
    if (Array.isArray(object)) {
      const { length } = object;
      this.byte(Kind.Array);
      this.fill(this.blank(), length);
      for (let index = 0; index < length; index++) this.value(object[index], what, depth);
    } else if (isPlainObject(object)) {
      this.byte(Kind.Object);
      const blank = this.blank();
      let count = 0;
      for (const name of Object.keys(object)) {
        const field = object[name];
        if (field === undefined) continue;
        this.text(name);
        this.value(field, what, depth);
        count++;
      }
      this.fill(blank, count);
    } else if (object instanceof URL || types.isDate(object)) {
      this.value(object instanceof URL ? object.href : time(object, what), what);
    } else {
      throw holds(what, "an object that is not a plain one, an array, a URL or a Date");
    }
  }

  #reserve(more: number): void {
    if (this.end + more > this.bytes.length) this.#grow(this.end + more);
  }

  #grow(needed: number): void {
    if (needed > LARGEST) throw invalid("invalid input: it is far longer than 16 MiB");
    let larger = this.#spare?.deref();
    if (larger === undefined || larger.length < needed) {
      larger = Buffer.allocUnsafeSlow(Math.max(needed, 4 * this.end));
      this.#spare = new WeakRef(larger);
    }
    this.bytes.copy(larger, 0, 0, this.end);
    this.bytes = larger;
    this.#view = viewOf(larger);
  }
}

/** The frame of every call but one that a hook or a getter makes in the middle of another. */
export const FIRST = new Frame();
let idle: Frame | undefined = FIRST;

/** Calls the addon with a frame that nothing else writes meanwhile, and throws this package's errors. */
export function call<T>(step: (frame: Frame) => T): T {
  const frame = idle ?? new Frame();
  idle = undefined;
  try {
    return step(frame);
  } catch (error) {
    throw translate(error);
  } finally {
    frame.reset();
    idle = frame;
  }
}

/** The same for a call that may give a promise. The addon is done with the frame before it waits. */
export async function callAsync<T>(step: (frame: Frame) => T | Promise<T>): Promise<T> {
  const answer = call(step);
  try {
    return await answer;
  } catch (error) {
    throw translate(error);
  }
}

/** Whether the text was all ASCII. If not, what this wrote is wrong. */
function copyAscii(text: string, bytes: Buffer, start: number): boolean {
  let bits = 0;
  for (let index = 0; index < text.length; index++)
    bits |= bytes[start + index] = text.charCodeAt(index);
  return bits < 0x80;
}

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer);
}

function holds(what: string, why: string): Error {
  return invalid(`invalid ${what}: it holds ${why}`);
}
