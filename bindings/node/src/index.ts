/** Capability tokens for AI agents that hand work to other agents. */

export { Allowed, type Decision } from "./allowed.js";
export { currentToken, withToken, type Presented, type TokenOptions } from "./context.js";
export { DeniedError, ReportError, SubgrantError, WiderError } from "./errors.js";
export { guard, type GuardOptions } from "./guard.js";
export { Holder, type Credential } from "./holder.js";
export { Home } from "./home.js";
export { AgentKey, ApproverKey, Keyring } from "./keys.js";
export { Pending } from "./pending.js";
export { Report, type Expected } from "./report.js";
export { Store, type StoreOptions } from "./store.js";
export { Token } from "./token.js";
export type * from "./types.js";
export { Verifier, type Handler, type SubagentTerms, type VerifierOptions } from "./verifier.js";
