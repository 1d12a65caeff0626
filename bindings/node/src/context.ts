/** The token of the agent on whose behalf the code is running. */

import { AsyncLocalStorage } from "node:async_hooks";

import { plain } from "./convert.js";
import type { Credential } from "./holder.js";
import type { Action } from "./types.js";

/** What came with the token, from a caller in another process. */
export type Presented = Pick<Action, "proof" | "approval" | "caller">;

type Current = Presented & { credential?: Credential | undefined };

// Node hangs the store on every promise, and prints it with one. A closure shows nothing.
const storage = new AsyncLocalStorage<() => Current>();

/**
 * Runs `work`, and all that it starts, with this token for every guard. With `undefined` it runs
 * with none, whatever the token around it.
 */
export function withToken<T>(
  credential: Credential | undefined,
  work: () => T,
  presented: Presented = {},
): T {
  const { proof, approval, caller } = plain(presented, "options");
  return storage.run(() => ({ credential, proof, approval, caller }), work);
}

/** What the innermost `withToken` was given. */
export function currentToken(): Credential | undefined {
  return current().credential;
}

/** @internal */
export function current(): Current {
  return storage.getStore()?.() ?? {};
}
