import { fromLibrary, grant, parse, text } from "./convert.js";
import { invalid } from "./errors.js";
import { call } from "./frame.js";
import { addon, type TokenText } from "./native.js";
import { Opaque } from "./opaque.js";
import type { Caveats, Inspection, Terms } from "./types.js";

type Summary = Pick<Token, "id" | "keyId" | "subject" | "agent" | "depth" | "bound" | "expires">;

const PRIVATE = Symbol("Token");

/** A chain of hops and its tag. Nothing in it is fact until a verifier says so. */
export class Token extends Opaque {
  readonly #text: TokenText;
  #summary?: Summary;

  private constructor(token: TokenText, key: symbol) {
    super();
    if (key !== PRIVATE) throw invalid("a Token is not made with new: call Token.parse");
    this.#text = token;
  }

  /** @internal */
  static of(token: TokenText): Token {
    return new Token(token, PRIVATE);
  }

  /** Reads a token's text. White space around it and a leading `Bearer ` are dropped. */
  static parse(token: string): Token {
    return Token.of(call(() => addon.parseToken(text(token, "token"))));
  }

  /** The text, to hand to the agent that the last hop names. Nothing else shows it. */
  expose(): string {
    return this.#text;
  }

  /** Makes a narrower child, offline. A bound token delegates through a `Holder`. */
  delegate(terms: Terms): Token {
    return Token.of(call((frame) => addon.delegate(this.#text, frame.of(grant(terms), "terms"))));
  }

  inspect(): Inspection {
    const { hops, effective, ...rest } = parse(addon.inspectToken(this.#text));
    return fromLibrary({
      ...rest,
      hops: hops.map((hop) => fromLibrary({ ...hop, caveats: fromLibrary(hop.caveats) })),
      effective: fromLibrary(effective),
    }) as Inspection;
  }

  /** What all the hops come to together. */
  effective(): Caveats {
    return fromLibrary(parse(addon.effectiveGrant(this.#text))) as Caveats;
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
    return (this.#summary ??= fromLibrary(parse(addon.describeToken(this.#text))) as Summary);
  }
}
