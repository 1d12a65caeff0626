/** The commonest decision, through a buffer that `native/shortcut.rs` reads in place. */

import { isPlainObject } from "./convert.js";
import { translate } from "./errors.js";
import type { NativeVerifier } from "./native.js";
import type { Action } from "./types.js";

/** Allows the action or throws; false means that it must go the long way instead. */
export type Shortcut = (token: string, action: Action) => boolean;

// No JavaScript runs between writing it and the end of the decision, so one serves all verifiers.
const frame = new Uint8Array(4096);
const encoder = new TextEncoder();

/** For a verifier with no hooks. It takes a scope, a tier and at most one path, all in ASCII. */
export function shortcutOf(verifier: NativeVerifier): Shortcut {
  const authorize = verifier.shortcut(frame);
  return (token, action) => {
    if (!isPlainObject(action)) return false;
    for (const name in action) {
      if (name !== "scope" && name !== "tier" && name !== "paths") return false;
    }
    const { scope, tier, paths } = action as Record<string, unknown>;
    const path: unknown =
      paths === undefined ? "" : Array.isArray(paths) && paths.length === 1 && paths[0];
    if (typeof scope !== "string" || typeof path !== "string") return false;
    if (tier !== undefined && !isByte(tier)) return false;

    const text = token + scope + path;
    const { read, written } = encoder.encodeInto(text, frame);
    if (read !== text.length || written !== read) return false;
    try {
      return authorize(
        token.length,
        token.length + scope.length,
        paths === undefined ? -1 : written,
        tier ?? -1,
      );
    } catch (error) {
      throw translate(error);
    }
  };
}

function isByte(value: unknown): value is number {
  return typeof value === "number" && (value & 0xff) === value;
}
