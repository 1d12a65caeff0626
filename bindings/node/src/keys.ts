/** Root keys, agent keys and approver keys. */

import { fromLibrary, grant, parse, plain, text } from "./convert.js";
import { call } from "./frame.js";
import { addon, handle } from "./native.js";
import type { NativeAgentKey, NativeApproverKey, NativeKey, NativeKeyring } from "./native.js";
import { Opaque } from "./opaque.js";
import type { Pending } from "./pending.js";
import { Token } from "./token.js";
import type { KeyInfo, RootTerms } from "./types.js";

/** The root keys. Issuers and verifiers hold them; agents never do. */
export class Keyring extends Opaque {
  /** @internal */
  readonly native: NativeKeyring;

  /** @internal */
  constructor(native: NativeKeyring) {
    super();
    this.native = handle(native, "Keyring", "Keyring.generate or Keyring.load");
  }

  /** A keyring in memory, with one new random key. */
  static generate(): Keyring {
    return new Keyring(call(() => addon.Keyring.generate()));
  }

  /** Reads what `exposeJson` wrote. */
  static fromJson(json: string): Keyring {
    return new Keyring(call(() => addon.Keyring.fromJson(text(json, "keyring"))));
  }

  /** The keyring in a file. Each use reads the file again, and each change is saved to it. */
  static load(path: string, { create = false }: { create?: boolean } = {}): Keyring {
    return new Keyring(call(() => addon.Keyring.load(text(path, "path"), create)));
  }

  /** The keyring with its secrets, to store where no agent can read it. */
  exposeJson(): string {
    return call(() => this.native.exposeJson());
  }

  /** Makes a root token. */
  mint(terms: RootTerms): Token {
    const { subject, ...rest } = plain(terms, "terms");
    return Token.of(
      call((frame) => this.native.mint(text(subject, "subject"), frame.of(grant(rest), "terms"))),
    );
  }

  /** Adds a key that mints from now on, and gives its id. The older ones still verify. */
  rotate(): string {
    return call(() => this.native.rotate());
  }

  /** Destroys a key, so that all its tokens are denied. */
  retire(keyId: string): void {
    call(() => {
      this.native.retire(text(keyId, "key id"));
    });
  }

  /** Every key, oldest first. */
  keys(): KeyInfo[] {
    return parse(call(() => this.native.list())).map(fromLibrary) as KeyInfo[];
  }

  /** An agent's key under the current root key, or under `keyId`. */
  agentKey(name: string, { keyId }: { keyId?: string } = {}): AgentKey {
    return new AgentKey(call(() => this.native.agentKey(text(name, "agent"), keyId)));
  }

  /** A person's key under the current root key, or under `keyId`. */
  approverKey(subject: string, { keyId }: { keyId?: string } = {}): ApproverKey {
    return new ApproverKey(call(() => this.native.approverKey(text(subject, "subject"), keyId)));
  }

  toJSON(): object {
    return { keys: this.keys() };
  }
}

/** A key that derives from a root key and a name. */
export abstract class NamedKey extends Opaque {
  readonly #native: NativeKey;
  /** Whose key it is. */
  readonly name: string;
  /** The root key whose tokens it serves. */
  readonly keyId: string;

  /** @internal */
  constructor(native: NativeKey) {
    super();
    this.#native = native;
    [this.name, this.keyId] = native.describe();
  }

  /** The key's text, to hand to its owner. */
  expose(): string {
    return this.#native.expose();
  }

  toJSON(): object {
    return { name: addon.redact(this.name), keyId: this.keyId };
  }
}

/** Makes a bound token usable by the agent that it names. */
export class AgentKey extends NamedKey {
  readonly #native: NativeAgentKey;

  /** @internal */
  constructor(native: NativeAgentKey) {
    super(handle(native, "AgentKey", "AgentKey.parse"));
    this.#native = native;
  }

  static parse(key: string): AgentKey {
    return new AgentKey(call(() => addon.AgentKey.parse(text(key, "agent key"))));
  }

  /** The key of an agent named below this one: `lead/reader`, for the key of `lead`. */
  derive(name: string): AgentKey {
    return new AgentKey(call(() => this.#native.derive(text(name, "agent"))));
  }
}

/** Signs one person's approvals. */
export class ApproverKey extends NamedKey {
  readonly #native: NativeApproverKey;

  /** @internal */
  constructor(native: NativeApproverKey) {
    super(handle(native, "ApproverKey", "ApproverKey.parse"));
    this.#native = native;
  }

  static parse(key: string): ApproverKey {
    return new ApproverKey(call(() => addon.ApproverKey.parse(text(key, "approver key"))));
  }

  /** Signs a single-use approval of exactly what `request` shows. */
  approve(request: Pending): string {
    return call(() => this.#native.approve(request.native));
  }
}
