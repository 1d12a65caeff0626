/** What this package throws. No error holds a token or a key. */

import { types } from "node:util";

import type { Denial, Reason } from "./types.js";

/** The base of every error here. */
export class SubgrantError extends Error {
  override name = "SubgrantError";

  /** @param code A stable word for the kind of error, the same in every language. */
  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The action may not run, or not until the subject approves. */
export class DeniedError extends SubgrantError {
  override name = "DeniedError";

  constructor(readonly denial: Denial) {
    super(denial.reason, denial.message);
  }

  get reason(): Reason {
    return this.denial.reason;
  }

  /** The depth of the hop that refused. */
  get depth(): number | null {
    return this.denial.depth;
  }

  /** That hop's agent. */
  get agent(): string | null {
    return this.denial.agent;
  }
}

/** A child asked for more than its parent has. */
export class WiderError extends SubgrantError {
  override name = "WiderError";

  constructor(
    message: string,
    readonly dimension: string,
    readonly asked: string,
    readonly limit: string,
  ) {
    super("wider", message);
  }
}

/** A report, or a claim in it, must not be believed. */
export class ReportError extends SubgrantError {
  override name = "ReportError";
}

/** What `native/failure.rs` puts in a message. */
type Failure =
  | { kind: "denial"; denial: Denial }
  | { kind: "wider"; message: string; dimension: string; asked: string; limit: string }
  | { kind: "report" | "other"; code: string; message: string };

/** @internal Gives an error from the addon its class. */
export function translate(error: unknown): unknown {
  // Not `instanceof Error`: under a test runner's `vm` context the addon's errors are foreign.
  if (!types.isNativeError(error) || !("code" in error)) return error;
  // napi's own message for a wrong type shows the value, which may be a secret.
  if (/^(InvalidArg|\w+Expected)$/.test(String(error.code)))
    return invalid("an argument has the wrong type");
  if (error.code !== "GenericFailure" || !error.message.startsWith("{")) return error;
  const failure = JSON.parse(error.message) as Failure;
  switch (failure.kind) {
    case "denial":
      return new DeniedError(failure.denial);
    case "wider":
      return new WiderError(failure.message, failure.dimension, failure.asked, failure.limit);
    case "report":
      return new ReportError(failure.code, failure.message);
    case "other":
      return new SubgrantError(failure.code, failure.message);
  }
}

/** @internal The caller passed something that makes no sense. */
export function invalid(why: string): SubgrantError {
  return new SubgrantError("invalid", why);
}
