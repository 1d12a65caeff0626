import { actionIn } from "./action.js";
import { fromLibrary, parse, plain, text } from "./convert.js";
import { invalid, ReportError } from "./errors.js";
import { call } from "./frame.js";
import type { NativeReport } from "./native.js";
import type { Action, Json, Receipt } from "./types.js";

/** Whom a lead expects a report from, and for what. */
export interface Expected<T> {
  /** The id of the worker's token. */
  hop: string;
  task: string;
  /** Checks the payload's shape and gives what the lead may use, as a zod schema's `parse` does. */
  shape?: (payload: Json) => T;
}

/** A report that the expected hop signed. Its payload is still only that agent's word. */
export class Report<T = Json> {
  readonly #native: NativeReport;
  readonly hop: string;
  readonly agent: string;
  /** Whether that hop is bound. If not, `agent` is only the word of the hop above it. */
  readonly bound: boolean;
  readonly task: string;
  readonly payload: T;
  /** The receipts that came with it, each checked. */
  readonly receipts: readonly Receipt[];

  /** @internal */
  constructor(expected: Expected<T>, verify: (hop: string, task: string) => NativeReport) {
    const { hop, task, shape } = plain(expected, "expectation");
    if (shape !== undefined && typeof shape !== "function")
      throw invalid("invalid shape: it must be a function, such as a zod schema's parse");
    this.#native = call(() => verify(text(hop, "hop"), text(task, "task")));
    const report = parse(this.#native.describe());
    this.hop = report.hop;
    this.agent = report.agent;
    this.bound = report.bound;
    this.task = report.task;
    this.payload = shape ? fit(report.payload, shape) : (report.payload as T);
    this.receipts = report.receipts.map(fromLibrary) as Receipt[];
  }

  /**
   * The newest receipt for `action`, if the tool succeeded and, where `result` is given, returned
   * exactly that. Otherwise it throws a `ReportError`.
   */
  confirm(action: Action, ...result: [result?: unknown]): Receipt {
    const receipt = call((frame) =>
      this.#native.confirm(
        actionIn(frame, action),
        // A claim that turns out to be `undefined` is refused, not left unchecked.
        result.length === 0 ? undefined : frame.of(result[0], "result"),
      ),
    );
    return fromLibrary(parse(receipt)) as Receipt;
  }
}

/** The message repeats none of the worker's words, which the lead has not agreed to read. */
function fit<T>(payload: Json, shape: (payload: Json) => T): T {
  try {
    return shape(payload);
  } catch (cause) {
    throw new ReportError("shape", "the report's payload does not fit its shape", { cause });
  }
}
