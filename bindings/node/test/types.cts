// Never run: `scripts/lint` compiles it against the published declarations.

import { guard, type Keyring, type Decision, type Token, type Verifier } from "subgrant";

export function narrows(decision: Decision): string {
  switch (decision.decision) {
    case "allow":
      return decision.subject;
    case "needs_approval":
      return decision.pending;
    case "deny":
      return decision.reason;
  }
}

export function keepsSignature(
  verifier: Verifier,
): (args: { n: number }, note?: string) => Promise<number> {
  const pay = (args: { n: number }, note = ""): Promise<number> =>
    Promise.resolve(args.n + note.length);
  return guard(verifier, { scope: "pay", cost: ({ n }) => n }, pay);
}

export function refuses(keyring: Keyring, token: Token, verifier: Verifier): void {
  // @ts-expect-error a root needs an end
  keyring.mint({ subject: "alice", agent: "lead", scopes: ["Read"] });
  // @ts-expect-error a string is no list
  token.delegate({ agent: "worker", scopes: "Read" });
  // @ts-expect-error there is no promise of a verdict
  void verifier.run(token, { scope: "Read" });
  // @ts-expect-error a sub-agent names its tools
  void verifier.subagent(token, { agent: "worker" });
  // @ts-expect-error a handler cannot be asynchronous
  const handler: import("subgrant").Handler = () => Promise.resolve(true);
  handler(null, { scope: "Read" });
}
