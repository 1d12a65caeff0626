import { actionIn } from "./action.js";
import { fromLibrary, parse, text } from "./convert.js";
import { call } from "./frame.js";
import { textOf } from "./holder.js";
import { addon, type NativePending } from "./native.js";
import type { Token } from "./token.js";
import type { Action, JsonObject } from "./types.js";

/** A call that waits for the subject. An agent chose its text: escape it before you show it. */
export class Pending {
  readonly #native: NativePending;
  /** The id that the denial gave. */
  declare readonly id: string;
  declare readonly requested: Date;
  /** The person who must approve. */
  declare readonly subject: string;
  /** The root key that the approver key must serve. */
  declare readonly keyId: string;
  declare readonly hop: string;
  /** The agents from the root down to the caller. */
  declare readonly chain: readonly { agent: string; purpose: string | null }[];
  declare readonly audience: string;
  declare readonly scope: string;
  declare readonly tool: string | null;
  declare readonly tier: number | null;
  declare readonly arguments: JsonObject;
  declare readonly paths: readonly string[];
  declare readonly cost: string | null;

  /** @internal */
  constructor(native: NativePending) {
    this.#native = native;
    Object.freeze(Object.assign(this, fromLibrary(parse(native.describe()))));
  }

  /** The request for an action that has not been tried yet, to approve it offline. */
  static of(
    token: Token | string,
    action: Action,
    { audience = "" }: { audience?: string } = {},
  ): Pending {
    return new Pending(
      call((frame) =>
        addon.pendingOf(actionIn(frame, action, textOf(token)), text(audience, "audience")),
      ),
    );
  }

  /** @internal */
  get native(): NativePending {
    return this.#native;
  }
}
