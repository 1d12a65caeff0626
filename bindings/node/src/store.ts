import { parse, text, time } from "./convert.js";
import { invalid } from "./errors.js";
import { call, callAsync } from "./frame.js";
import type { ApproverKey } from "./keys.js";
import { addon, handle, type NativeStore } from "./native.js";
import { Opaque } from "./opaque.js";
import { Pending } from "./pending.js";
import type { Agent, Duration, Time } from "./types.js";

/** Give every verifier on one store the same caps on live rows. */
export interface StoreOptions {
  /** How long an operation waits for a lock or a server. Five seconds by default. */
  timeout?: Duration;
  rowsPerRoot?: number;
  rowsPerSubtree?: number;
}

/** What verifiers share: revocations, agents, counters, used nonces and pending approvals. */
export class Store extends Opaque {
  /** @internal */
  readonly native: NativeStore;

  /** @internal */
  constructor(native: NativeStore) {
    super();
    this.native = handle(native, "Store", "Store.memory or Store.open");
  }

  /** A store in this process alone. */
  static memory(options: StoreOptions = {}): Store {
    return new Store(call((frame) => addon.Store.memory(frame.of(options, "options"))));
  }

  /** An SQLite file, made if it is missing. */
  static async sqlite(path: string, options?: StoreOptions): Promise<Store> {
    return Store.open(`sqlite:${text(path, "path")}`, options);
  }

  /** The store at a URL: `memory:`, `sqlite:PATH`, `redis://…` or `rediss://…`. */
  static async open(url: string, options: StoreOptions = {}): Promise<Store> {
    return new Store(
      await callAsync((frame) => addon.Store.open(text(url, "URL"), frame.of(options, "options"))),
    );
  }

  /** Revokes a hop and all below it, for good. */
  revoke(hop: string): Promise<void> {
    return callAsync(() => this.native.revoke(text(hop, "hop")));
  }

  /** Revokes every chain that was minted for `subject` until now, or until `before`. */
  revokeSubject(subject: string, { before }: { before?: Time } = {}): Promise<void> {
    return callAsync(() =>
      this.native.revokeSubject(
        text(subject, "subject"),
        before === undefined ? before : time(before, "before"),
      ),
    );
  }

  /** Registers an agent, or replaces its limits. They apply to every name below it too. */
  register(
    name: string,
    limits: { tier?: number; scopes?: readonly string[] } = {},
  ): Promise<void> {
    return callAsync((frame) =>
      this.native.register(text(name, "agent"), frame.of(limits, "limits")),
    );
  }

  /** Denies every call of an agent, and of every name below it. */
  suspend(name: string): Promise<void> {
    return callAsync(() => this.native.setSuspended(text(name, "agent"), true));
  }

  resume(name: string): Promise<void> {
    return callAsync(() => this.native.setSuspended(text(name, "agent"), false));
  }

  /** Every agent that is registered or suspended, by name. */
  async agents(): Promise<Agent[]> {
    return parse(await callAsync(() => this.native.agents()));
  }

  /** The calls that wait for an answer, oldest first. */
  async pending(): Promise<Pending[]> {
    return (await callAsync(() => this.native.pending())).map((request) => new Pending(request));
  }

  /** Leaves the subject's yes for the retried call to find. */
  async accept(request: Pending, key: ApproverKey): Promise<void> {
    await this.#answer(request, key.approve(request));
  }

  /** Leaves the subject's no. */
  reject(request: Pending): Promise<void> {
    return this.#answer(request);
  }

  toJSON(): object {
    return {};
  }

  async #answer(request: Pending, approval?: string): Promise<void> {
    const waited = await callAsync(() => this.native.answer(request.native, approval));
    if (!waited) throw invalid(`request ${request.id} is no longer waiting`);
  }
}
