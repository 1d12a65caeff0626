/**
 * Writes a token and an action as `native/action.rs` reads them: the token, the scope, then each
 * fact after its number.
 */

import { amount, list, plain, text, time } from "./convert.js";
import { invalid } from "./errors.js";
import type { Frame } from "./frame.js";
import { addon } from "./native.js";
import type { Action, Amount, Time } from "./types.js";

const enum Field {
  End,
  Tool,
  Tier,
  Paths,
  PathArgs,
  ResolvePaths,
  NonRecursive,
  Class,
  Args,
  LogArgs,
  Cost,
  Caller,
  Proof,
  Approval,
  At,
  DryRun,
  Unreadable,
}

/** The facts that `null` leaves unstated, as `undefined` leaves any. */
const NULLABLE = [
  "tool",
  "tier",
  "paths",
  "recursive",
  "cost",
  "caller",
  "proof",
  "approval",
  "at",
];

/** Writes an action, and gives its bytes. */
export function actionIn(frame: Frame, action: Action, token = ""): Uint8Array {
  const start = frame.end;
  writeAction(frame, action, token);
  return frame.since(start);
}

export function writeAction(frame: Frame, action: Action, token: string): void {
  // Asking for a prototype is slow, so only an object that looks odd is asked.
  if ((action as Action | null | undefined)?.constructor !== Object) plain(action, "action");
  frame.text(token);
  frame.text(text(action.scope, "scope"));
  for (const name in action) {
    const fact = action[name as keyof Action];
    if (!Object.prototype.hasOwnProperty.call(action, name)) plain(action, "action");
    else if (fact !== undefined && name !== "scope") writeFact(frame, name, fact);
  }
  frame.byte(Field.End);
}

function writeFact(frame: Frame, name: string, fact: unknown): void {
  if (fact === null && NULLABLE.includes(name)) return;
  switch (name) {
    case "tier":
      frame.byte(Field.Tier);
      frame.byte(level(fact, name));
      break;
    case "paths":
      writeList(frame, Field.Paths, fact, name);
      break;
    case "args":
      writeArguments(frame, fact);
      break;
    case "tool":
      writeText(frame, Field.Tool, text(fact, name));
      break;
    case "cost":
      writeText(frame, Field.Cost, text(amount(fact as Amount), name));
      break;
    case "classes":
      writeClasses(frame, fact as Record<string, unknown>);
      break;
    case "pathArgs":
      writeList(frame, Field.PathArgs, fact, name);
      break;
    case "logArgs":
      writeList(frame, Field.LogArgs, fact, name);
      break;
    case "resolvePaths":
      writeFlag(frame, Field.ResolvePaths, flag(fact, name));
      break;
    case "recursive":
      writeFlag(frame, Field.NonRecursive, !flag(fact, name));
      break;
    case "dryRun":
      writeFlag(frame, Field.DryRun, flag(fact, name));
      break;
    case "caller":
      writeText(frame, Field.Caller, text(fact, name));
      break;
    case "proof":
      writeText(frame, Field.Proof, text(fact, name));
      break;
    case "approval":
      writeText(frame, Field.Approval, text(fact, name));
      break;
    case "at":
      writeText(frame, Field.At, time(fact as Time, name));
      break;
    case "unreadable":
      writeText(frame, Field.Unreadable, text(fact, name));
      break;
    default:
      throw invalid(`invalid action: it has no fact called ${addon.quote(name)}`);
  }
}

function writeText(frame: Frame, field: Field, value: string): void {
  frame.byte(field);
  frame.text(value);
}

function writeFlag(frame: Frame, field: Field, isSet: boolean): void {
  if (isSet) frame.byte(field);
}

function writeList(frame: Frame, field: Field, fact: unknown, name: string): void {
  const items = list(fact as unknown[], name);
  const { length } = items;
  frame.byte(field);
  frame.fill(frame.blank(), length);
  for (let index = 0; index < length; index++) frame.text(text(items[index], name));
}

function writeClasses(frame: Frame, classes: Record<string, unknown>): void {
  for (const name of Object.keys(plain(classes, "classes"))) {
    if (classes[name] === undefined) continue;
    writeText(frame, Field.Class, name);
    frame.byte(level(classes[name], "classes"));
  }
}

/** With their length, so that the addon can deny and audit those that it cannot read. */
function writeArguments(frame: Frame, args: unknown): void {
  frame.byte(Field.Args);
  const blank = frame.blank();
  if (typeof args === "string") frame.json(args);
  else frame.value(args, "arguments");
  frame.fill(blank);
}

function level(value: unknown, what: string): number {
  if (typeof value === "number" && (value & 0xff) === value) return value;
  throw invalid(`invalid ${what}: it must be a whole number from 0 to 255`);
}

function flag(value: unknown, what: string): boolean {
  if (typeof value === "boolean") return value;
  throw invalid(`invalid ${what}: it must be true or false`);
}
