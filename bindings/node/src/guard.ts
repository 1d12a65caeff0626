/** Puts a decision in front of a tool function. */

import { types } from "node:util";

import { current, type Current } from "./context.js";
import { DEEPEST, isPlainObject, list, plain, text } from "./convert.js";
import { DeniedError, invalid, SubgrantError } from "./errors.js";
import type { Action, Amount, Denial, ToolOutcome } from "./types.js";
import { Verifier } from "./verifier.js";

/** What a guard knows of its tool. `Args` is the tool's object of arguments. */
export interface GuardOptions<Args> extends Pick<
  Action,
  "scope" | "tier" | "recursive" | "classes" | "logArgs"
> {
  /** The name that proofs and approvals cover. By default the function's, or else the scope. */
  tool?: string;
  /** Names for all positional parameters. By default there is one, the object of arguments. */
  params?: readonly string[];
  /** Whether one more parameter follows, which a framework fills in. It is not checked. */
  context?: boolean;
  /** The arguments that hold a path or an array of paths, `[]` for none, or a function that gives the paths. */
  paths?: readonly string[] | ((args: Args) => readonly string[]);
  cost?: Amount | ((args: Args) => Amount);
}

type Tool = (...parameters: never[]) => unknown;
type ArgsOf<F extends Tool> = Parameters<F>[0] extends object
  ? Parameters<F>[0]
  : Record<string, unknown>;

/** One call: what the verifier is asked, and what the tool then gets. */
interface Call {
  action: Action & { tool: string };
  parameters: unknown[];
}

const OPTIONS = [
  "scope",
  "tier",
  "recursive",
  "classes",
  "logArgs",
  "tool",
  "params",
  "context",
  "paths",
  "cost",
];

const DENIAL_IF_ANY = { allow: (): undefined => undefined, deny: (denial: Denial) => denial };

/**
 * Wraps `tool` so that it runs only if the token from `withToken` allows the call, and on a copy
 * of the arguments that were checked. The wrapper has the tool's type, name, length and
 * properties. An `async` tool rejects with a `DeniedError`; any other throws one.
 */
export function guard<F extends Tool>(
  verifier: Verifier,
  options: GuardOptions<ArgsOf<F>>,
  tool: F,
): F {
  if (!(verifier instanceof Verifier) || typeof tool !== "function") {
    throw invalid("a guard takes a Verifier, its options and a function");
  }
  const { named, callOf } = describe(options, tool.name);

  function run(receiver: unknown, agent: Current, { action, parameters }: Call): unknown {
    const work = (): unknown => tool.apply(receiver, parameters as never[]);
    return agent.receipts ? withReceipt(verifier, agent, action, work) : work();
  }

  /** A model chose the arguments, so a call that fails before its decision is audited too. */
  function failedCall(error: unknown): Action {
    if (!(error instanceof SubgrantError) || error.code !== "invalid") throw error;
    return { ...named, unreadable: error.message };
  }

  function guarded(this: unknown, ...parameters: never[]): unknown {
    const agent = current();
    let call, denial;
    try {
      call = callOf(parameters, agent);
      denial = verifier.denialOf(agent.credential ?? "", call.action);
    } catch (error) {
      verifier.denialOf(agent.credential ?? "", failedCall(error));
      throw error;
    }
    return denial ? refuse(agent, denial) : run(this, agent, call);
  }

  async function guardedAsync(this: unknown, ...parameters: never[]): Promise<unknown> {
    const agent = current();
    let call, denial;
    try {
      call = callOf(parameters, agent);
      denial = await verifier.decide(agent.credential ?? "", call.action, DENIAL_IF_ANY);
    } catch (error) {
      await verifier.decide(agent.credential ?? "", failedCall(error), DENIAL_IF_ANY);
      throw error;
    }
    return denial ? refuse(agent, denial) : run(this, agent, call);
  }

  const isAsync = types.isAsyncFunction(tool) && !types.isGeneratorFunction(tool);
  const { name, length } = Object.getOwnPropertyDescriptors(tool);
  const wrapper = Object.defineProperties(isAsync ? guardedAsync : guarded, {
    ...(name && { name }),
    ...(length && { length }),
  });
  return Object.assign(wrapper, tool);
}

/** Checks the options once, and gives the tool's names and the function that describes each call. */
function describe<Args>(
  options: GuardOptions<Args>,
  name: string,
): { named: Action; callOf: (given: unknown[], agent: Current) => Call } {
  if (!Object.keys(plain(options, "options")).every((option) => OPTIONS.includes(option)))
    throw invalid(`invalid options: a guard takes only ${OPTIONS.join(", ")}`);
  const { scope, tier, recursive, classes, logArgs, params, context, paths, cost } = options;
  const { tool = name || scope } = options;
  text(scope, "scope");
  if (params !== undefined && new Set(list(params, "params")).size < params.length)
    throw invalid("invalid params: a name is repeated");
  if (paths !== undefined && typeof paths !== "function") list(paths, "paths");
  const checked = params?.length ?? 1;

  const callOf = (given: unknown[], { proof, approval, caller }: Current): Call => {
    if (given.length > checked + (context === true ? 1 : 0)) {
      throw invalid(
        "the call has more arguments than the guard checks: name them in `params`, or set `context`",
      );
    }
    const parameters = given.map((value, index) => (index < checked ? copy(value) : value));
    const args = argumentsOf(parameters, params);
    const action = {
      scope,
      tool,
      tier,
      recursive,
      classes,
      args,
      logArgs,
      paths: typeof paths === "function" ? list(paths(args as Args), "paths") : undefined,
      pathArgs: typeof paths === "function" ? undefined : paths,
      resolvePaths: true,
      cost: typeof cost === "function" ? cost(args as Args) : cost,
      proof,
      approval,
      caller,
    };
    return { action, parameters };
  };
  return { named: { scope, tool }, callOf };
}

function argumentsOf(parameters: unknown[], names: readonly string[] | undefined): object {
  if (names) return Object.fromEntries(names.map((name, index) => [name, parameters[index]]));
  const [args = {}] = parameters;
  if (isPlainObject(args)) return args;
  throw invalid(
    "a guarded tool takes an object of arguments first, unless `params` names its parameters",
  );
}

/**
 * Reads a value once, into objects that nobody else holds. So no getter, proxy, hidden property
 * or later change can show the tool what the verifier did not see.
 */
function copy(value: unknown, depth = 0): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (depth > DEEPEST) throw invalid("invalid arguments: they hold a cycle, or too many levels");
  if (Array.isArray(value)) {
    const items = new Array<unknown>(value.length);
    for (let index = 0; index < items.length; index++) items[index] = copy(value[index], depth + 1);
    return items;
  }
  if (isPlainObject(value)) {
    const fields: Record<string, unknown> = {};
    for (const name of Object.keys(value)) {
      // Assigning to `__proto__` would hide its fields from the verifier, but not from the tool.
      if (name === "__proto__") Object.defineProperty(fields, name, FIELD);
      fields[name] = copy(value[name], depth + 1);
    }
    return fields;
  }
  if (types.isDate(value)) return new Date(value);
  if (value instanceof URL) return new URL(value);
  throw invalid("invalid arguments: an object is not a plain one, an array, a URL or a Date");
}

const FIELD = { enumerable: true, writable: true, configurable: true };

/** Runs an allowed call, and gives the agent a receipt for how it ended. */
function withReceipt(
  verifier: Verifier,
  { credential = "", receipts }: Current,
  action: Call["action"],
  work: () => unknown,
): unknown {
  // The tool may change its own arguments.
  const call = { scope: action.tool, args: copy(action.args) as object };
  const attest = (outcome: ToolOutcome, result: unknown = null): void => {
    try {
      receipts?.push(verifier.receipt(credential, call, { result, outcome }));
    } catch (error) {
      // The tool has run, so a result that can have no receipt must still reach the caller.
      if (!(error instanceof SubgrantError)) throw error;
    }
  };
  const succeeded = (result: unknown): unknown => {
    attest("success", result);
    return result;
  };
  const failed = (error: unknown): never => {
    attest("error");
    throw error;
  };
  let result: unknown;
  try {
    result = work();
  } catch (error) {
    return failed(error);
  }
  return types.isPromise(result) ? result.then(succeeded, failed) : succeeded(result);
}

function refuse({ credential }: Current, denial: Denial): never {
  const message = "denied: there is no token here; call the tool inside withToken";
  throw new DeniedError(credential === undefined ? { ...denial, message } : denial);
}
