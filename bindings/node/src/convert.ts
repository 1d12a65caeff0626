/** Turns JavaScript's values into the library's, and back. */

import { types } from "node:util";

import { invalid } from "./errors.js";
import type { Amount, Terms, Time } from "./types.js";

/** Past the library's own limit, which gives the message; this one only ends a cycle. */
export const DEEPEST = 128;

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  // Compared by shape too, since a `vm` context has an `Object.prototype` of its own.
  return (
    prototype === Object.prototype ||
    prototype === null ||
    Object.getPrototypeOf(prototype) === null
  );
}

/** An option object, once it is known to be one. */
export function plain<T extends object>(options: T, what: string): T {
  if (!isPlainObject(options)) throw invalid(`invalid ${what}: it must be a plain object`);
  return options;
}

/** Names the parameter, which the addon cannot. */
export function text(value: unknown, what: string): string {
  if (typeof value !== "string") throw invalid(`invalid ${what}: it must be a string`);
  return value;
}

/** A string is never taken for the list of its letters. */
export function list<T>(value: readonly T[], what: string): readonly T[] {
  if (!Array.isArray(value)) throw invalid(`invalid ${what}: it must be an array`);
  return value as readonly T[];
}

/** A number's shortest decimal form, so `0.1 + 0.2` is refused for its places, not rounded. */
export function amount(value: Amount | undefined): string | undefined {
  return typeof value === "number" || typeof value === "bigint" ? String(value) : value;
}

export function time(value: Time, what: string): string {
  if (!types.isDate(value)) return text(value, what);
  if (Number.isNaN(+value)) throw invalid(`invalid ${what}: it must be a valid Date`);
  return value.toISOString();
}

/** Terms as `native/terms.rs` reads them. */
export function grant(terms: Terms): object {
  // A limit that a lookup failed to find must not read as no limit.
  if (Object.values(plain(terms, "terms")).includes(null))
    throw invalid("invalid terms: one is null; leave out a term to inherit it");
  return terms.budget === undefined ? terms : { ...terms, budget: amount(terms.budget) };
}

/** The JSON text of a `T`, as `native/convert.rs` writes it. */
export type Data<T> = string & { readonly of?: T };

/** The library refuses this key in any JSON that it is given. */
const BIGINT = "$serde_json::private::bigint";

export function parse<T>(json: Data<T>): T {
  const revive = (_: string, value: unknown): unknown =>
    isPlainObject(value) && BIGINT in value ? BigInt(value[BIGINT] as string) : value;
  return JSON.parse(json, json.includes(BIGINT) ? revive : undefined) as T;
}

const TIMES = new Set(["created", "expires", "issued", "not_before", "requested", "time"]);
const camelCase = new Map<string, string>();

/** One level of the library's JSON, with camelCase names and dates. */
export function fromLibrary(fields: object): unknown {
  const converted: Record<string, unknown> = {};
  for (const name of Object.keys(fields)) {
    const value = (fields as Record<string, unknown>)[name];
    let camel = camelCase.get(name);
    if (camel === undefined) {
      camel = name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
      camelCase.set(name, camel);
    }
    converted[camel] = TIMES.has(name) ? new Date(value as string) : value;
  }
  return converted;
}
