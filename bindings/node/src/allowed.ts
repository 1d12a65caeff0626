import { Opaque } from "./opaque.js";
import { Token } from "./token.js";
import type { Denial } from "./types.js";

/** The action may run. It says, as verified fact, who is acting for whom. */
export class Allowed extends Opaque {
  /** Most callers never ask, so the text that was verified is read only on demand. */
  #token: string | Token;

  /** @internal */
  constructor(verified: string) {
    super();
    this.#token = verified;
  }

  get decision(): "allow" {
    return "allow";
  }

  /** The last hop's id. */
  get hop(): string {
    return this.#parsed().id;
  }

  get depth(): number {
    return this.#parsed().depth;
  }

  /** The last hop's agent. Unless the hop is bound, this is its parent's word. */
  get agent(): string {
    return this.#parsed().agent;
  }

  /** The person on whose behalf the chain acts. */
  get subject(): string {
    return this.#parsed().subject;
  }

  toJSON(): object {
    const { decision, depth, hop, agent, subject } = this;
    return { decision, depth, hop, agent, subject };
  }

  #parsed(): Token {
    return (this.#token = this.#token instanceof Token ? this.#token : Token.parse(this.#token));
  }
}

/** The three answers, told apart by `decision`. */
export type Decision = Allowed | Denial;
