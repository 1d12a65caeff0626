/** The plain data that goes in and comes out. */

/** JSON, with a `bigint` wherever a number would round. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonObject;
export interface JsonObject {
  readonly [name: string]: Json;
}

/** Money, exact to six places: `"0.25"`, `0.25` or `5n`. It always comes back as text. */
export type Amount = string | number | bigint;
/** A duration with its unit: `"30m"`, `"1h 30m"`. */
export type Duration = string;
/** A date, or RFC 3339 text with an offset. */
export type Time = Date | string;

/** What a new hop says. A child inherits whatever is not named. */
export interface Terms {
  /** Who gets the hop. */
  agent: string;
  /** What for. People see it; it restricts nothing. */
  purpose?: string;
  /** Exact names, `crm.*` or `*`. */
  scopes?: readonly string[];
  /** The highest tier of action. */
  tier?: number;
  ttl?: Duration;
  expires?: Time;
  notBefore?: Time;
  /** The verifiers that may accept the token. */
  audience?: readonly string[];
  /** The directories in which every path must lie. They are resolved to real paths. */
  workspace?: readonly string[];
  /** The directories in which no path may lie. */
  exclude?: readonly string[];
  /** The highest level of each class of data. */
  classes?: Readonly<Record<string, number>>;
  /** Rules on arguments: `"pay:amount 1..500"`. */
  args?: readonly string[];
  /** How many more delegations may follow; 0 seals the token. */
  maxDepth?: number;
  /** The calls that this hop and all below it may make together. */
  steps?: number | bigint;
  /** What those calls may cost together. */
  budget?: Amount;
  /** How often they may be made: `"20/1m"`. */
  rate?: string;
  /** The lowest tier that needs the subject's approval. */
  escalateAt?: number;
  /** The scopes that need the subject's approval. */
  approve?: readonly string[];
  /** Makes the token worthless without its agent's key. */
  bound?: boolean;
  /** A value for each of the verifier's `custom` handlers. */
  custom?: JsonObject;
  /** Cuts what is wider than the parent down to it, where delegation would refuse it. */
  clamp?: boolean;
  /** Issues the hop at this time, in place of the clock's. */
  issuedAt?: Time;
}

/** A root must name its subject, its scopes and its end. */
export type RootTerms = Terms & { subject: string; scopes: readonly string[] } & (
    { ttl: Duration } | { expires: Time }
  );

/** The facts of one call. The tool's side states them; a caveat that lacks its fact denies. */
export interface Action {
  scope: string;
  /** The tool's name. Proofs, approvals and receipts then cover just it and `args`. */
  tool?: string;
  tier?: number;
  /** Every absolute path that it touches; `[]` for none. They are compared as text. */
  paths?: readonly string[];
  /** @internal For a guard: the arguments that hold the paths. */
  pathArgs?: readonly string[];
  /** @internal For a guard: why the arguments could not be read, which denies the call. */
  unreadable?: string;
  /** Resolves `paths` and `under` rules through symlinks first, as a guard does. */
  resolvePaths?: boolean;
  /** False if it does not reach into the directories that it names. */
  recursive?: boolean;
  /** Its level in each class of data. */
  classes?: Readonly<Record<string, number>>;
  /** Its arguments, as an object or as the JSON text that came over the wire. */
  args?: object | string;
  /** The arguments whose values are safe to put in an audit record. */
  logArgs?: readonly string[];
  /** What it costs. Under a budget even a free call must say so. */
  cost?: Amount;
  /** The agent that the transport authenticated. */
  caller?: string;
  /** The proof that came with a bound token. */
  proof?: string;
  /** A signed approval that came with the call. */
  approval?: string;
  /** Asks about another time than now, as a dry run. */
  at?: Time;
  /** Changes nothing in the store. */
  dryRun?: boolean;
}

/** What one hop adds, or what a chain comes to. A dimension that is missing is open. */
export interface Caveats {
  scopes?: string[];
  tier?: number;
  notBefore?: Date;
  expires?: Date;
  audience?: string[];
  workspace?: string[];
  exclude?: string[];
  classes?: Record<string, number>;
  args?: string[];
  maxDepth?: number;
  steps?: number;
  budget?: string;
  rate?: string;
  escalateAt?: number;
  approve?: string[];
  bound?: true;
  /** Each as `NAME=JSON`. */
  custom?: string[];
}

export interface Hop {
  id: string;
  depth: number;
  agent: string;
  purpose: string | null;
  issued: Date;
  caveats: Caveats;
  /** The key of a caveat that this version does not know, and so denies. */
  unknownCaveat?: number | bigint;
}

/** All that a token says. Anyone can write a token that reads like it. */
export interface Inspection {
  verified: false;
  keyId: string;
  subject: string;
  hops: Hop[];
  effective: Caveats;
}

/** Why an action may not run. The words are the same in every language. */
export type Reason =
  | "malformed"
  | "unknown_key"
  | "bad_signature"
  | "expired"
  | "not_yet_valid"
  | "scope"
  | "tier"
  | "audience"
  | "workspace"
  | "classification"
  | "argument"
  | "depth"
  | "holder"
  | "replay"
  | "revoked"
  | "suspended"
  | "unregistered"
  | "steps"
  | "budget"
  | "rate"
  | "approval"
  | "rejected"
  | "custom"
  | "unknown_caveat"
  | "too_complex"
  | "store_required"
  | "store_unavailable"
  | "store_quota"
  | "audit_unavailable"
  | "unknown_tool";

/** An action that may not run. No hop is named until the token's tag has matched. */
export type Denial = { readonly message: string } & (
  | {
      readonly decision: "deny";
      readonly reason: Exclude<Reason, "approval">;
      readonly depth: number | null;
      readonly hop: string | null;
      readonly agent: string | null;
    }
  | {
      readonly decision: "needs_approval";
      readonly reason: "approval";
      readonly depth: number;
      readonly hop: string;
      readonly agent: string;
      /** The id under which the call waits in the store. */
      readonly pending: string;
    }
);

/** One hop's counters. What is left takes every hop above into account; null is no limit. */
export interface HopUsage {
  hop: string;
  depth: number;
  agent: string;
  /** Why it can no longer call, if it cannot. */
  stopped: Reason | null;
  stepsUsed: number;
  stepsLeft: number | null;
  spent: string;
  budgetLeft: string | null;
  rate: string | null;
  rateLeft: number | null;
}

/** One decision, field for field as a line of the audit log has it. */
export interface AuditRecord {
  version: number;
  time: string;
  event: "call" | "charge" | "revoke";
  subject: string | null;
  run: string | null;
  hop: string | null;
  parent: string | null;
  depth: number | null;
  agent: string | null;
  purpose: string | null;
  action: JsonObject & { scope: string };
  decision: "allow" | Denial["decision"];
  reason: Reason | null;
  denied_at?: number;
  pending?: string;
  cost: string | null;
  dry_run?: true;
  chain: JsonObject[];
}

export interface KeyInfo {
  id: string;
  created: Date;
  status: "current" | "verifying" | "retired";
}

/** An operator's record of an agent. It only ever restricts. */
export interface Agent {
  name: string;
  tier: number | null;
  scopes: string[] | null;
  registered: boolean;
  suspended: boolean;
}

export type ToolOutcome = "success" | "error";

/** The verifier's word that a call happened, checked by the lead. */
export interface Receipt {
  hop: string;
  audience: string;
  /** The tool's name, or else the action's scope. */
  name: string;
  outcome: ToolOutcome;
  time: Date;
}
