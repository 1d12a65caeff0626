import { actionIn } from "./action.js";
import { grant, list, plain, text } from "./convert.js";
import { call } from "./frame.js";
import { AgentKey } from "./keys.js";
import { addon, handle, type NativeHolder } from "./native.js";
import { Opaque } from "./opaque.js";
import { Report, type Expected } from "./report.js";
import { Token } from "./token.js";
import type { Action, Json, Terms } from "./types.js";

/** An agent's token and keys in one place. It delegates, proves and reports, all offline. */
export class Holder extends Opaque {
  /** @internal */
  readonly native: NativeHolder;
  readonly token: Token;

  /** @internal */
  constructor(native: NativeHolder) {
    super();
    this.native = handle(native, "Holder", "Holder.of");
    this.token = Token.of(native.token());
  }

  /** Holds a token. A bound one needs its agent's key, or that of a name above it. */
  static of(
    token: Token | string,
    { keys = [] }: { keys?: readonly (AgentKey | string)[] } = {},
  ): Holder {
    const texts = list(keys, "keys").map((key) =>
      key instanceof AgentKey ? key.expose() : text(key, "agent key"),
    );
    return new Holder(call(() => addon.Holder.withKeys(textOf(token), texts)));
  }

  /** The key of an agent named below this one, to hand to a worker in another process. */
  agentKey(name: string): AgentKey {
    return new AgentKey(call(() => this.native.agentKey(text(name, "agent"))));
  }

  /** Makes a narrower child token. */
  delegate(terms: Terms): Token {
    return Token.of(call((frame) => this.native.delegate(frame.of(grant(terms), "terms"))));
  }

  /** Makes a narrower child and its holder. A bound child is named below its lead: `lead/reader`. */
  spawn(terms: Terms): Holder {
    return new Holder(call((frame) => this.native.spawn(frame.of(grant(terms), "terms"))));
  }

  /** Makes the single-use proof for one call at the verifier named `audience`. */
  prove(action: Action, { audience = "" }: { audience?: string } = {}): string {
    return call((frame) => this.native.prove(text(audience, "audience"), actionIn(frame, action)));
  }

  /** Makes the proof that `Verifier.revoke` asks of a bound token. */
  proveRevocation(hop: string, { audience = "" }: { audience?: string } = {}): string {
    return call(() => this.native.proveRevocation(text(audience, "audience"), text(hop, "hop")));
  }

  /** Signs the result of a task for a lead above, with the receipts that bear it out. */
  report(report: { task: string; payload: unknown; receipts?: readonly string[] }): string {
    const { task, payload, receipts = [] } = plain(report, "report");
    const texts = list(receipts, "receipts").map((receipt) => text(receipt, "receipt"));
    return call((frame) =>
      this.native.report(text(task, "task"), frame.of(payload, "payload"), texts),
    );
  }

  /** Checks that the expected hop below this one signed the report, or throws a `ReportError`. */
  verifyReport<T = Json>(report: string, expected: Expected<T>): Report<T> {
    return new Report(expected, (hop, task) =>
      this.native.verifyReport(text(report, "report"), hop, task),
    );
  }

  toJSON(): object {
    return this.token.toJSON();
  }
}

/** Whatever stands for an agent. A `Holder` of a bound token makes its own proofs. */
export type Credential = string | Token | Holder;

/** @internal */
export function textOf(credential: Credential): string {
  if (typeof credential === "string") return credential;
  if (credential instanceof Holder) return credential.token.expose();
  return credential instanceof Token ? credential.expose() : text(credential, "token");
}

/** @internal */
export function isBoundHolder(credential: Credential): credential is Holder {
  return credential instanceof Holder && credential.token.bound;
}
