/**
 * Every object is truthy, a promise too. So nothing here returns a denial or the promise of a
 * verdict: a denial is thrown, and the asynchronous forms take the work that they permit.
 */

import { types } from "node:util";

import { Allowed } from "./allowed.js";
import { amount, facts, fromLibrary, list, plain, termsJson, text, toJson } from "./convert.js";
import { DeniedError, invalid } from "./errors.js";
import { Holder, isBoundHolder, textOf, type Credential } from "./holder.js";
import { Keyring } from "./keys.js";
import { addon, call, callAsync } from "./native.js";
import type { Callback, NativeVerifier } from "./native.js";
import { Opaque } from "./opaque.js";
import { Report, type Expected } from "./report.js";
import { shortcutOf, type Shortcut } from "./shortcut.js";
import { Store } from "./store.js";
import { Token } from "./token.js";
import type {
  Action,
  Amount,
  AuditRecord,
  Denial,
  HopUsage,
  Json,
  Terms,
  Time,
  ToolOutcome,
} from "./types.js";

/** Decides a custom caveat. Only `true` clears it: a promise or an exception does not. */
export type Handler = (value: Json, action: Action) => boolean;

export interface VerifierOptions {
  /** The name that audience caveats, proofs and approvals refer to. */
  audience?: string;
  /** Denies a token unless it is bound from its root down. */
  requireBound?: boolean;
  /** Denies a chain unless each of its agents is registered in the store. */
  requireRegistered?: boolean;
  /** A handler for each name of custom caveat. */
  custom?: Readonly<Record<string, Handler>>;
  /** Gets the record of every decision, synchronously. If it throws, the call is denied. */
  audit?: (record: AuditRecord) => void;
  /** A file to append those records to. */
  auditLog?: string;
  /** Files and folders that no guarded tool may reach, besides Subgrant's own. */
  protect?: readonly string[];
  /** Stops the clock at this time, for tests. */
  now?: Time;
}

/** A sub-agent's terms. `tools` is another name for its scopes. */
export type SubagentTerms = Omit<Terms, "scopes"> &
  ({ tools: readonly string[]; scopes?: never } | { scopes: readonly string[]; tools?: never });

/** Decides whether a token allows an action. */
export class Verifier extends Opaque {
  readonly #native: NativeVerifier;
  readonly #mayBlock: boolean;
  readonly #shortcut: Shortcut | undefined;
  readonly #handlers: ReadonlyMap<string, Handler>;
  readonly #audit: ((record: AuditRecord) => unknown) | undefined;
  /** Its name, as proofs and approvals must give it: empty if it has none. */
  readonly audience: string;

  /** A verifier that keeps revocations, counters, nonces and approvals in `store`. */
  constructor(keyring: Keyring, store: Store, options?: VerifierOptions);
  /** @internal */
  // eslint-disable-next-line @typescript-eslint/unified-signatures -- this one is not published
  constructor(keyring: Keyring, store: typeof STATELESS, options?: VerifierOptions);
  constructor(keyring: Keyring, store: Store | typeof STATELESS, options: VerifierOptions = {}) {
    super();
    if (
      !(keyring instanceof Keyring) ||
      !(store instanceof Store || (store as unknown) === STATELESS)
    ) {
      throw invalid(
        "a verifier takes a Keyring and a Store; for no store, call Verifier.stateless",
      );
    }
    const { custom = {}, audit, ...rest } = plain(options, "options");
    this.#handlers = new Map(Object.entries(plain(custom, "custom handlers")));
    this.#audit = audit;
    const hooks = [...this.#handlers.values(), ...(audit === undefined ? [] : [audit])];
    if (hooks.some((hook) => typeof hook !== "function" || types.isAsyncFunction(hook))) {
      throw invalid("a custom handler or an audit hook must be a synchronous function");
    }
    const settings = toJson(
      { ...rest, custom: [...this.#handlers.keys()], audit: audit !== undefined },
      "options",
    );
    this.#native = call(() =>
      addon.Verifier.create(keyring.native, store === STATELESS ? null : store.native, settings),
    );
    this.#mayBlock = this.#native.mayBlock();
    this.#shortcut = hooks.length === 0 ? shortcutOf(this.#native) : undefined;
    this.audience = rest.audience ?? "";
  }

  /** A verifier with no store. It knows of no revocation, and denies counters, proofs and approvals. */
  static stateless(keyring: Keyring, options?: VerifierOptions): Verifier {
    return new Verifier(keyring, STATELESS, options);
  }

  /** Allows the action or throws a `DeniedError`. It blocks while an SQLite or Redis store answers. */
  authorize(credential: Credential, action: Action): Allowed {
    const token = typeof credential === "string" ? credential : textOf(credential);
    if (isBoundHolder(credential) || this.#shortcut?.(token, action) !== true) {
      this.#askNow(token, { action: this.#facts(credential, action) }, action);
    }
    return new Allowed(token);
  }

  /** Runs `work` if the action is allowed, or rejects with a `DeniedError`. It never blocks. */
  run<T>(
    credential: Credential,
    action: Action,
    work: (allowed: Allowed) => T | PromiseLike<T>,
  ): Promise<T> {
    return this.decide(credential, action, { allow: work, deny: throwDenial });
  }

  /** Like `run`, but a denial goes to `deny`. */
  decide<A, D>(
    credential: Credential,
    action: Action,
    then: {
      allow: (allowed: Allowed) => A | PromiseLike<A>;
      deny: (denial: Denial) => D | PromiseLike<D>;
    },
  ): Promise<A | D> {
    const { allow, deny } = { ...then };
    needsFunctions(allow, deny);
    return this.#authorizeAsync(credential, action).then(allow, (error: unknown) => {
      if (error instanceof DeniedError) return deny(error.denial);
      throw error;
    });
  }

  /**
   * Runs `work` if the token stands and its holder is calling, for a request that runs no tool.
   * It grants no scope and charges nothing.
   */
  admit<T>(
    credential: Credential,
    request: Action,
    work: (token: Token) => T | PromiseLike<T>,
  ): Promise<T> {
    needsFunctions(work);
    const token = textOf(credential);
    return this.#ask(token, { admit: this.#facts(credential, request) }).then(() =>
      work(Token.parse(token)),
    );
  }

  /** Checks the tag, so that what the token says is fact, or throws. That allows nothing. */
  verify(credential: Credential): Token {
    const token = textOf(credential);
    this.#askNow(token, "verify");
    return Token.parse(token);
  }

  /** Whether some call with this scope, tier and classes could clear, to choose the tools to list. */
  offers(credential: Credential, action: Action): boolean {
    return this.#askNow(textOf(credential), { offers: facts(action) }) === true;
  }

  /** Starts a sub-agent with the lead's subject, some of its tools, and the steps and budget that it has left. */
  async subagent(lead: Credential, terms: SubagentTerms): Promise<Holder> {
    const { tools, scopes, ...rest } = plain(terms, "terms");
    if ((tools === undefined) === (scopes === undefined)) {
      throw invalid("invalid terms: a sub-agent names either its tools or its scopes");
    }
    const holder = lead instanceof Holder ? lead : Holder.of(lead);
    const json = termsJson({ ...rest, scopes: list(tools ?? scopes, "tools") });
    return new Holder(await callAsync(() => this.#native.subagent(holder.native, json)));
  }

  /** Each hop's counters, from the root down. It asks for no proof: see `admit`. */
  async usage(credential: Credential): Promise<HopUsage[]> {
    return ((await this.#ask(textOf(credential), "usage")) as object[]).map(
      fromLibrary,
    ) as HopUsage[];
  }

  /**
   * Records a cost that was known only after the call. If that passes a budget it rejects, and
   * the charge still stands. It asks for no proof: see `admit`.
   */
  async charge(credential: Credential, cost: Amount): Promise<void> {
    await this.#ask(textOf(credential), { charge: amount(cost) ?? null });
  }

  /** Revokes the holder's own hop or one below it. An operator calls `Store.revoke` instead. */
  async revoke(
    credential: Credential,
    hop: string,
    { proof }: { proof?: string } = {},
  ): Promise<void> {
    proof ??= isBoundHolder(credential) ? credential.proveRevocation(hop, this) : undefined;
    await this.#ask(textOf(credential), { revoke: { hop, proof } });
  }

  /** Issues a receipt for what a tool returned to an allowed call. Any lead above can check it. */
  receipt(
    credential: Credential,
    action: Action,
    returned: { result: unknown; outcome: ToolOutcome },
  ): string {
    const { result, outcome } = plain(returned, "result");
    const receipt = { action: facts(action), result: toJson(result, "result"), outcome };
    return this.#askNow(textOf(credential), { receipt }) as string;
  }

  /** Checks a report for a lead that cannot derive the reporter's key. */
  verifyReport<T = Json>(lead: Credential, report: string, expected: Expected<T>): Report<T> {
    return new Report(expected, (hop, task) =>
      this.#native.verifyReport(textOf(lead), text(report, "report"), hop, task),
    );
  }

  toJSON(): object {
    return { audience: this.audience };
  }

  async #authorizeAsync(credential: Credential, action: Action): Promise<Allowed> {
    if (!this.#mayBlock && plain(action, "action").resolvePaths !== true)
      return this.authorize(credential, action);
    const token = textOf(credential);
    await this.#ask(token, { action: this.#facts(credential, action) }, action);
    return new Allowed(token);
  }

  #facts(credential: Credential, action: Action): object {
    const stated = facts(action);
    const proves = action.proof === undefined && isBoundHolder(credential);
    return proves ? { ...stated, proof: credential.prove(action, this) } : stated;
  }

  #askNow(token: string, request: unknown, action?: Action): unknown {
    return call(() =>
      this.#native.askNow(token, toJson(request, "action"), this.#callback(action)),
    );
  }

  #ask(token: string, request: unknown, action?: Action): Promise<unknown> {
    return callAsync(() =>
      this.#native.ask(token, toJson(request, "action"), this.#callback(action)),
    );
  }

  #callback(action: Action | undefined): Callback | undefined {
    if (this.#shortcut !== undefined) return undefined;
    return (question) => {
      try {
        // A hook that gives a promise has not recorded anything yet.
        if ("record" in question) return !types.isPromise(this.#audit?.(question.record));
        const answer: unknown =
          action && this.#handlers.get(question.custom)?.(question.value, action);
        return answer === true;
      } catch {
        return false;
      }
    };
  }
}

const STATELESS = Symbol("stateless");

/** Throws at once, since a rejected promise would pass an `if`. */
function needsFunctions(...functions: unknown[]): void {
  if (functions.some((candidate) => typeof candidate !== "function")) {
    throw invalid(
      "pass what to run as a function: a promise of a verdict would pass an `if` that lacks its `await`",
    );
  }
}

function throwDenial(denial: Denial): never {
  throw new DeniedError(denial);
}
