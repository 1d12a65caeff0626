/** The addon's interface, as `native/` defines it. Options go in as JSON text. */

import { invalid, translate } from "./errors.js";
import type { Agent, AuditRecord, Json } from "./types.js";

export interface NativeKeyring {
  exposeJson(): string;
  mint(subject: string, terms: string): NativeToken;
  rotate(): string;
  retire(id: string): void;
  list(): object[];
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

export interface NativeToken {
  expose(): string;
  describe(): object;
  inspect(): { hops: { caveats: object }[]; effective: object };
  delegate(terms: string): NativeToken;
  pending(audience: string, action: string): NativePending;
}

export interface NativeHolder {
  token(): NativeToken;
  agentKey(name: string): NativeAgentKey;
  delegate(terms: string): NativeToken;
  spawn(terms: string): NativeHolder;
  prove(audience: string, action: string): string;
  proveRevocation(audience: string, hop: string): string;
  report(task: string, payload: string, receipts: readonly string[]): string;
  verifyReport(text: string, hop: string, task: string): NativeReport;
}

export interface NativeReport {
  describe(): {
    hop: string;
    agent: string;
    bound: boolean;
    task: string;
    payload: Json;
    receipts: object[];
  };
  confirm(action: string, result?: string): object;
}

export interface NativePending {
  describe(): object;
}

export interface NativeStore {
  revoke(hop: string): Promise<void>;
  revokeSubject(subject: string, before?: string): Promise<void>;
  register(name: string, limits: string): Promise<void>;
  setSuspended(name: string, suspended: boolean): Promise<void>;
  agents(): Promise<Agent[]>;
  pending(): Promise<NativePending[]>;
  answer(pending: NativePending, approval?: string): Promise<boolean>;
}

export interface NativeHome {
  paths(): [folder: string, auditLog: string];
  open(): Promise<[NativeKeyring, NativeStore]>;
}

export type Callback = (
  question: { custom: string; value: Json } | { record: AuditRecord },
) => boolean;

export interface NativeVerifier {
  mayBlock(): boolean;
  shortcut(
    frame: Uint8Array,
  ): (tokenEnd: number, scopeEnd: number, pathEnd: number, tier: number) => true;
  askNow(token: string, request: string, callback?: Callback): unknown;
  ask(token: string, request: string, callback?: Callback): Promise<unknown>;
  subagent(lead: NativeHolder, terms: string): Promise<NativeHolder>;
  verifyReport(lead: string, text: string, hop: string, task: string): NativeReport;
}

interface Addon {
  Keyring: {
    generate(): NativeKeyring;
    fromJson(json: string): NativeKeyring;
    load(path: string, create: boolean): NativeKeyring;
  };
  AgentKey: { parse(text: string): NativeAgentKey };
  ApproverKey: { parse(text: string): NativeApproverKey };
  Token: { parse(text: string): NativeToken };
  Holder: { withKeys(token: NativeToken, keys: string[]): NativeHolder };
  Store: {
    memory(options: string): NativeStore;
    open(url: string, options: string): Promise<NativeStore>;
  };
  Home: { at(folder?: string): NativeHome };
  Verifier: {
    create(keyring: NativeKeyring, store: NativeStore | null, options: string): NativeVerifier;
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

/** Calls the addon, and throws this package's errors. */
export function call<T>(step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw translate(error);
  }
}

/** The same for a call that gives a promise. */
export async function callAsync<T>(step: () => Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    throw translate(error);
  }
}
