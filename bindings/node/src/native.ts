/** The addon's interface, as `native/` defines it. */

import type { Data } from "./convert.js";
import { invalid } from "./errors.js";
import type { Agent, AuditRecord, Denial, Json } from "./types.js";

/** Bytes that a `Frame` wrote. */
type Framed = Uint8Array;
/** The text of a token that the addon has read or made. */
export type TokenText = string & { readonly brand: unique symbol };
/** It is a promise if the addon had to wait for a disk or a network. */
type Answer<T> = T | Promise<T>;

export interface NativeKeyring {
  exposeJson(): string;
  mint(subject: string, terms: Framed): TokenText;
  rotate(): string;
  retire(id: string): void;
  list(): Data<object[]>;
  agentKey(name: string, keyId?: string): NativeAgentKey;
  approverKey(name: string, keyId?: string): NativeApproverKey;
}

export interface NativeKey {
  describe(): [name: string, keyId: string];
  expose(): string;
}

export interface NativeAgentKey extends NativeKey {
  derive(name: string): NativeAgentKey;
}

export interface NativeApproverKey extends NativeKey {
  approve(pending: NativePending): string;
}

export interface NativeHolder {
  token(): TokenText;
  agentKey(name: string): NativeAgentKey;
  delegate(terms: Framed): TokenText;
  spawn(terms: Framed): NativeHolder;
  prove(audience: string, action: Framed): string;
  proveRevocation(audience: string, hop: string): string;
  report(task: string, payload: Framed, receipts: readonly string[]): string;
  verifyReport(text: string, hop: string, task: string): NativeReport;
}

export interface NativeReport {
  describe(): Data<{
    hop: string;
    agent: string;
    bound: boolean;
    task: string;
    payload: Json;
    receipts: object[];
  }>;
  confirm(action: Framed, result?: Framed): Data<object>;
}

export interface NativePending {
  describe(): Data<object>;
}

export interface NativeStore {
  revoke(hop: string): Answer<undefined>;
  revokeSubject(subject: string, before?: string): Answer<undefined>;
  register(name: string, limits: Framed): Answer<undefined>;
  setSuspended(name: string, suspended: boolean): Answer<undefined>;
  agents(): Answer<Data<Agent[]>>;
  pending(): Answer<NativePending[]>;
  answer(pending: NativePending, approval?: string): Answer<boolean>;
}

export interface NativeHome {
  paths(): [folder: string, auditLog: string];
  open(): Promise<[NativeKeyring, NativeStore]>;
}

export type Callback = (
  question: Data<{ custom: string; value: Json } | { record: AuditRecord }>,
) => boolean;

/** The denial, or null if the action may run. */
export type Verdict = Data<Denial> | null;

/** Each `call` holds a token and an action. */
export interface NativeVerifier {
  /** With no arguments, the function decides the call that is in `frame` by then. */
  decider(frame: Framed): (call?: Framed, callback?: Callback) => Verdict;
  decide(call: Framed, callback?: Callback): Answer<Verdict>;
  admit(call: Framed, callback?: Callback): Answer<TokenText>;
  offers(call: Framed): boolean;
  receipt(call: Framed, result: Framed, outcome: Framed): string;
  verify(token: string): TokenText;
  usage(token: string): Answer<Data<object[]>>;
  charge(token: string, cost: string, callback?: Callback): Answer<undefined>;
  revoke(token: string, hop: string, proof?: string, callback?: Callback): Answer<undefined>;
  subagent(lead: NativeHolder, terms: Framed): Answer<NativeHolder>;
  verifyReport(lead: string, text: string, hop: string, task: string): NativeReport;
}

interface Addon {
  quote(text: string): string;
  redact(text: string): string;
  parseToken(text: string): TokenText;
  describeToken(token: TokenText): Data<object>;
  inspectToken(token: TokenText): Data<{ hops: { caveats: object }[]; effective: object }>;
  effectiveGrant(token: TokenText): Data<object>;
  delegate(token: TokenText, terms: Framed): TokenText;
  pendingOf(call: Framed, audience: string): NativePending;
  Keyring: {
    generate(): NativeKeyring;
    fromJson(json: string): NativeKeyring;
    load(path: string, create: boolean): NativeKeyring;
  };
  AgentKey: { parse(text: string): NativeAgentKey };
  ApproverKey: { parse(text: string): NativeApproverKey };
  Holder: { withKeys(token: string, keys: string[]): NativeHolder };
  Store: {
    memory(options: Framed): NativeStore;
    open(url: string, options: Framed): Promise<NativeStore>;
  };
  Home: { at(folder?: string): NativeHome };
  Verifier: {
    create(keyring: NativeKeyring, store: NativeStore | null, options: Framed): NativeVerifier;
  };
}

// eslint-disable-next-line @typescript-eslint/no-require-imports -- an addon cannot be imported
export const addon = require(`./subgrant.${process.platform}-${process.arch}.node`) as Addon;

/** Plain JavaScript can reach a constructor that is meant for the addon's handles. */
export function handle<T>(native: T, kind: keyof Addon, instead: string): T {
  if (!(native instanceof (addon[kind] as unknown as new () => unknown))) {
    throw invalid(`a ${kind} is not made with new: call ${instead}`);
  }
  return native;
}
