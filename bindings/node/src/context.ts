/** The token of the agent on whose behalf the code is running. */

import { AsyncLocalStorage } from "node:async_hooks";

import { list, plain } from "./convert.js";
import type { Credential } from "./holder.js";
import type { Action } from "./types.js";

/** What came with the token, from a caller in another process. */
export type Presented = Pick<Action, "proof" | "approval" | "caller">;

export interface TokenOptions extends Presented {
  /** An array to which each guard adds the receipt of a call that it allowed. */
  receipts?: string[];
}

/** @internal */
export type Current = TokenOptions & { credential?: Credential | undefined };

// Node hangs the store on every promise, and prints it with one. A closure shows nothing.
const storage = new AsyncLocalStorage<() => Current>();

/**
 * Runs `work`, and all that it starts, with this token for every guard. With `undefined` it runs
 * with none, whatever the token around it.
 */
export function withToken<T>(
  credential: Credential | undefined,
  work: () => T,
  options: TokenOptions = {},
): T {
  const { proof, approval, caller, receipts } = plain(options, "options");
  if (receipts !== undefined) list(receipts, "receipts");
  return storage.run(() => ({ credential, proof, approval, caller, receipts }), work);
}

/** What the innermost `withToken` was given. */
export function currentToken(): Credential | undefined {
  return current().credential;
}

/** @internal */
export function current(): Current {
  return storage.getStore()?.() ?? {};
}
