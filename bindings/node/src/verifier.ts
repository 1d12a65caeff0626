/**
 * Every object is truthy, a promise too. So nothing here returns a denial or the promise of a
 * verdict: a denial is thrown, and the asynchronous forms take the work that they permit.
 */

import { types } from "node:util";

import { actionIn, writeAction } from "./action.js";
import { Allowed } from "./allowed.js";
import { amount, fromLibrary, grant, list, parse, plain, text } from "./convert.js";
import { DeniedError, invalid } from "./errors.js";
import { call, callAsync, FIRST, type Frame } from "./frame.js";
import { Holder, isBoundHolder, textOf, type Credential } from "./holder.js";
import { Keyring } from "./keys.js";
import { addon, type Callback, type NativeVerifier } from "./native.js";
import { Opaque } from "./opaque.js";
import { Report, type Expected } from "./report.js";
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
  readonly #decide: ReturnType<NativeVerifier["decider"]>;
  readonly #hasHooks: boolean;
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
    const settings = { ...rest, custom: [...this.#handlers.keys()], audit: audit !== undefined };
    this.#native = call((frame) =>
      addon.Verifier.create(
        keyring.native,
        store === STATELESS ? null : store.native,
        frame.of(settings, "options"),
      ),
    );
    this.#decide = this.#native.decider(FIRST.home);
    this.#hasHooks = hooks.length > 0;
    this.audience = rest.audience ?? "";
  }

  /** A verifier with no store. It knows of no revocation, and denies counters, proofs and approvals. */
  static stateless(keyring: Keyring, options?: VerifierOptions): Verifier {
    return new Verifier(keyring, STATELESS, options);
  }

  /** Allows the action or throws a `DeniedError`. It blocks while an SQLite or Redis store answers. */
  authorize(credential: Credential, action: Action): Allowed {
    const denial = this.denialOf(credential, action);
    return denial ? throwDenial(denial) : new Allowed(textOf(credential));
  }

  /** @internal */
  denialOf(credential: Credential, action: Action): Denial | undefined {
    const proven = this.#proven(credential, action);
    const verdict = call((frame) => {
      writeAction(frame, proven, textOf(credential));
      return frame.bytes === FIRST.home && !this.#hasHooks
        ? this.#decide()
        : this.#decide(frame.since(0), this.#callback(action));
    });
    return verdict === null ? undefined : parse(verdict);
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
    return callAsync((frame) =>
      this.#native.decide(this.#call(frame, credential, action), this.#callback(action)),
    ).then<A | D>((verdict) =>
      verdict === null ? allow(new Allowed(textOf(credential))) : deny(parse(verdict)),
    );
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
    return callAsync((frame) =>
      this.#native.admit(this.#call(frame, credential, request), this.#callback()),
    ).then((token) => work(Token.of(token)));
  }

  /** Checks the tag, so that what the token says is fact, or throws. That allows nothing. */
  verify(credential: Credential): Token {
    return Token.of(call(() => this.#native.verify(textOf(credential))));
  }

  /** Whether some call with this scope, tier and classes could clear, to choose the tools to list. */
  offers(credential: Credential, action: Action): boolean {
    return call((frame) => this.#native.offers(actionIn(frame, action, textOf(credential))));
  }

  /** Starts a sub-agent with the lead's subject, some of its tools, and the steps and budget that it has left. */
  async subagent(lead: Credential, terms: SubagentTerms): Promise<Holder> {
    const { tools, scopes, ...rest } = plain(terms, "terms");
    if ((tools === undefined) === (scopes === undefined)) {
      throw invalid("invalid terms: a sub-agent names either its tools or its scopes");
    }
    const holder = lead instanceof Holder ? lead : Holder.of(lead);
    const granted = grant({ ...rest, scopes: list(tools ?? scopes, "tools") });
    return new Holder(
      await callAsync((frame) => this.#native.subagent(holder.native, frame.of(granted, "terms"))),
    );
  }

  /** Each hop's counters, from the root down. It asks for no proof: see `admit`. */
  async usage(credential: Credential): Promise<HopUsage[]> {
    const usage = await callAsync(() => this.#native.usage(textOf(credential)));
    return parse(usage).map(fromLibrary) as HopUsage[];
  }

  /**
   * Records a cost that was known only after the call. If that passes a budget it rejects, and
   * the charge still stands. It asks for no proof: see `admit`.
   */
  async charge(credential: Credential, cost: Amount): Promise<void> {
    await callAsync(() =>
      this.#native.charge(textOf(credential), text(amount(cost), "cost"), this.#callback()),
    );
  }

  /** Revokes the holder's own hop or one below it. An operator calls `Store.revoke` instead. */
  async revoke(
    credential: Credential,
    hop: string,
    { proof }: { proof?: string } = {},
  ): Promise<void> {
    proof ??= isBoundHolder(credential) ? credential.proveRevocation(hop, this) : undefined;
    await callAsync(() =>
      this.#native.revoke(textOf(credential), text(hop, "hop"), proof, this.#callback()),
    );
  }

  /** Issues a receipt for what a tool returned to an allowed call. Any lead above can check it. */
  receipt(
    credential: Credential,
    action: Action,
    returned: { result: unknown; outcome: ToolOutcome },
  ): string {
    const { result, outcome } = plain(returned, "result");
    return call((frame) =>
      this.#native.receipt(
        actionIn(frame, action, textOf(credential)),
        frame.of(result, "result"),
        frame.of(outcome, "outcome"),
      ),
    );
  }

  /** Checks a report for a lead that cannot derive the reporter's key. */
  verifyReport<T = Json>(lead: Credential, report: string, expected: Expected<T>): Report<T> {
    return new Report(expected, (hop, task) =>
      this.#native.verifyReport(textOf(lead), text(report, "report"), hop, task),
    );
  }

  toJSON(): object {
    return { audience: addon.redact(this.audience) };
  }

  #call(frame: Frame, credential: Credential, action: Action): Uint8Array {
    return actionIn(frame, this.#proven(credential, action), textOf(credential));
  }

  /** The action, with a proof if a holder can make the one that it lacks. */
  #proven(credential: Credential, action: Action): Action {
    if (!isBoundHolder(credential) || plain(action, "action").proof !== undefined) return action;
    return { ...action, proof: credential.prove(action, this) };
  }

  #callback(action?: Action): Callback | undefined {
    if (!this.#hasHooks) return undefined;
    return (json) => {
      try {
        const question = parse(json);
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
