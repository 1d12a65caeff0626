/** Turns JavaScript's values into the library's, and back. */

import { types } from "node:util";

import { invalid } from "./errors.js";
import type { Action, Amount, Terms } from "./types.js";

/** Past the library's own limit, which gives the message; this one only ends a cycle. */
const DEEPEST = 128;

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

/**
 * Like `JSON.stringify`, but it keeps every digit of a `bigint`, and refuses what that would
 * drop or change in silence: `NaN`, a `Map`, a function. The check must see what the tool sees.
 */
export function toJson(value: unknown, what: string, depth = 0): string {
  const refuse = (why: string): Error => invalid(`invalid ${what}: it holds ${why}`);
  switch (typeof value) {
    case "string":
    case "boolean":
      return JSON.stringify(value);
    case "number":
      if (!Number.isFinite(value)) throw refuse(`${String(value)}, which is not JSON`);
      return JSON.stringify(value);
    case "bigint":
      if (value < -(2n ** 63n) || value >= 2n ** 64n) throw refuse("an integer wider than 64 bits");
      return String(value);
    case "object":
      break;
    default:
      throw refuse(`a value of type ${typeof value}, which is not JSON`);
  }
  if (value === null) return "null";
  if (depth > DEEPEST) throw refuse("a cycle, or too many levels");
  const inner = (item: unknown): string => toJson(item, what, depth + 1);
  if (Array.isArray(value)) return `[${Array.from(value, inner).join()}]`;
  if (isPlainObject(value)) {
    const fields = Object.entries(value).filter(([, item]) => item !== undefined);
    return `{${fields.map(([name, item]) => `${JSON.stringify(name)}:${inner(item)}`).join()}}`;
  }
  if (value instanceof URL || (types.isDate(value) && !Number.isNaN(value.getTime()))) {
    return JSON.stringify(value);
  }
  throw refuse("an object that is not a plain one, an array, a URL or a valid Date");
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

export function termsJson(terms: Terms): string {
  // A limit that a lookup failed to find must not read as no limit.
  if (Object.values(plain(terms, "terms")).includes(null))
    throw invalid("invalid terms: one is null; leave out a term to inherit it");
  return toJson({ ...terms, budget: amount(terms.budget) }, "terms");
}

/** An action as `native/action.rs` reads it. */
export function facts(action: Action): object {
  const { args, cost } = plain(action, "action");
  const json = args === undefined || typeof args === "string" ? args : toJson(args, "arguments");
  return { ...action, args: json, cost: amount(cost) };
}

export function actionJson(action: Action): string {
  return toJson(facts(action), "action");
}

const TIMES = new Set(["created", "expires", "issued", "not_before", "requested", "time"]);

/** One level of the library's JSON, with camelCase names and dates. */
export function fromLibrary(fields: object): unknown {
  const converted = Object.entries(fields).map(([name, value]: [string, unknown]) => [
    name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()),
    TIMES.has(name) ? new Date(value as string) : value,
  ]);
  return Object.fromEntries(converted);
}
