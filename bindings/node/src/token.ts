import { fromLibrary, grant, parse, text } from "./convert.js";
import { call } from "./frame.js";
import { addon, handle, type NativeToken } from "./native.js";
import { Opaque } from "./opaque.js";
import type { Caveats, Inspection, Terms } from "./types.js";

type Summary = Pick<Token, "id" | "keyId" | "subject" | "agent" | "depth" | "bound" | "expires">;

/** A chain of hops and its tag. Nothing in it is fact until a verifier says so. */
export class Token extends Opaque {
  /** @internal */
  readonly native: NativeToken;
  #text?: string;
  #summary?: Summary;

  /** @internal */
  constructor(native: NativeToken) {
    super();
    this.native = handle(native, "Token", "Token.parse");
  }

  /** Reads a token's text. White space around it and a leading `Bearer ` are dropped. */
  static parse(token: string): Token {
    return new Token(call(() => addon.Token.parse(text(token, "token"))));
  }

  /** @internal */
  static from(token: Token | string): Token {
    return token instanceof Token ? token : Token.parse(token);
  }

  /** The text, to hand to the agent that the last hop names. Nothing else shows it. */
  expose(): string {
    return (this.#text ??= this.native.expose());
  }

  /** Makes a narrower child, offline. A bound token delegates through a `Holder`. */
  delegate(terms: Terms): Token {
    return new Token(call((frame) => this.native.delegate(frame.of(grant(terms), "terms"))));
  }

  inspect(): Inspection {
    const { hops, effective, ...rest } = parse(this.native.inspect());
    return fromLibrary({
      ...rest,
      hops: hops.map((hop) => fromLibrary({ ...hop, caveats: fromLibrary(hop.caveats) })),
      effective: fromLibrary(effective),
    }) as Inspection;
  }

  /** What all the hops come to together. */
  effective(): Caveats {
    return fromLibrary(parse(this.native.effective())) as Caveats;
  }

  /** The last hop's id. */
  get id(): string {
    return this.#described().id;
  }

  /** The root key that it names. */
  get keyId(): string {
    return this.#described().keyId;
  }

  /** The person on whose behalf the chain acts. */
  get subject(): string {
    return this.#described().subject;
  }

  /** The last hop's agent. */
  get agent(): string {
    return this.#described().agent;
  }

  /** The last hop's depth; 0 for a root. */
  get depth(): number {
    return this.#described().depth;
  }

  /** Whether it is worthless without its agent's key. */
  get bound(): boolean {
    return this.#described().bound;
  }

  /** When the first of its hops expires. */
  get expires(): Date {
    return new Date(this.#described().expires);
  }

  toJSON(): object {
    return { ...this.#described() };
  }

  #described(): Summary {
    return (this.#summary ??= fromLibrary(parse(this.native.describe())) as Summary);
  }
}
