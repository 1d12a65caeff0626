/** Puts a decision in front of a tool function. */

import { types } from "node:util";

import { current } from "./context.js";
import { isPlainObject, list, plain, text, toJson } from "./convert.js";
import { DeniedError, invalid } from "./errors.js";
import type { Action, Amount, Denial } from "./types.js";
import { Verifier } from "./verifier.js";

/** What a guard knows of its tool. `Args` is the tool's object of arguments. */
export interface GuardOptions<Args> extends Pick<
  Action,
  "scope" | "tier" | "recursive" | "classes" | "logArgs"
> {
  /** The name that proofs and approvals cover. By default the function's, or else the scope. */
  tool?: string;
  /** Names for all positional parameters; a call with more is refused. By default the first parameter is the object of arguments. */
  params?: readonly string[];
  /** The arguments that hold a path or an array of paths, `[]` for none, or a function that gives the paths. */
  paths?: readonly string[] | ((args: Args) => readonly string[]);
  cost?: Amount | ((args: Args) => Amount);
}

type Tool = (...parameters: never[]) => unknown;
type ArgsOf<F extends Tool> = Parameters<F>[0] extends object
  ? Parameters<F>[0]
  : Record<string, unknown>;

const OPTIONS = [
  "scope",
  "tier",
  "recursive",
  "classes",
  "logArgs",
  "tool",
  "params",
  "paths",
  "cost",
];

/**
 * Wraps `tool` so that it runs only if the token from `withToken` allows the call. The wrapper
 * has the tool's type, name, length and properties. An `async` tool rejects with a
 * `DeniedError`; any other throws one.
 */
export function guard<F extends Tool>(
  verifier: Verifier,
  options: GuardOptions<ArgsOf<F>>,
  tool: F,
): F {
  if (!(verifier instanceof Verifier) || typeof tool !== "function") {
    throw invalid("a guard takes a Verifier, its options and a function");
  }
  const actionOf = describe(options, tool.name);

  function guarded(this: unknown, ...parameters: never[]): unknown {
    const { credential, ...presented } = current();
    try {
      verifier.authorize(credential ?? "", { ...actionOf(parameters), ...presented });
    } catch (error) {
      throw credential === undefined && error instanceof DeniedError
        ? noToken(error.denial)
        : error;
    }
    return tool.apply(this, parameters);
  }

  async function guardedAsync(this: unknown, ...parameters: never[]): Promise<unknown> {
    const { credential, ...presented } = current();
    const action = { ...actionOf(parameters), ...presented };
    const checked = toJson(action.args, "arguments");
    return verifier.decide(credential ?? "", action, {
      allow: () => {
        // The caller ran on while the store answered, and still holds the arguments.
        if (toJson(action.args, "arguments") !== checked)
          throw invalid("the arguments changed while they were checked");
        return tool.apply(this, parameters);
      },
      deny: (denial) => {
        throw credential === undefined ? noToken(denial) : new DeniedError(denial);
      },
    });
  }

  const isAsync = types.isAsyncFunction(tool) && !types.isGeneratorFunction(tool);
  const { name, length } = Object.getOwnPropertyDescriptors(tool);
  const wrapper = Object.defineProperties(isAsync ? guardedAsync : guarded, {
    ...(name && { name }),
    ...(length && { length }),
  });
  return Object.assign(wrapper, tool);
}

/** Checks the options once, and gives the function that states each call's action. */
function describe<Args>(
  options: GuardOptions<Args>,
  name: string,
): (parameters: unknown[]) => Action {
  const unknown = Object.keys(plain(options, "options")).find(
    (option) => !OPTIONS.includes(option),
  );
  if (unknown !== undefined)
    throw invalid(`invalid options: a guard takes only ${OPTIONS.join(", ")}`);
  const { params, paths, cost, tool = name || options.scope, ...facts } = options;
  text(facts.scope, "scope");
  if (params !== undefined) list(params, "params");
  if (paths !== undefined && typeof paths !== "function") list(paths, "paths");

  return (parameters) => {
    const args = argumentsOf(parameters, params);
    return {
      ...facts,
      tool,
      args,
      ...(typeof paths === "function"
        ? { paths: list(paths(args as Args), "paths") }
        : { pathArgs: paths }),
      resolvePaths: true,
      cost: typeof cost === "function" ? cost(args as Args) : cost,
    };
  };
}

function argumentsOf(parameters: unknown[], names: readonly string[] | undefined): object {
  if (names) {
    // Even `undefined` counts: the tool would receive it unchecked.
    if (parameters.length > names.length)
      throw invalid("the call has more arguments than `params` names, so some would go unchecked");
    return Object.fromEntries(names.map((name, index) => [name, parameters[index]]));
  }
  const [args = {}] = parameters;
  if (isPlainObject(args)) return args;
  throw invalid(
    "a guarded tool takes an object of arguments first, unless `params` names its parameters",
  );
}

function noToken(denial: Denial): DeniedError {
  return new DeniedError({
    ...denial,
    message: "denied: there is no token here; call the tool inside withToken",
  });
}
