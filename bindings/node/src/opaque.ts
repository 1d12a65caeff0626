import { inspect, type InspectOptions } from "node:util";

/** Something that holds a secret. However it is printed, only `toJSON`'s fields show. */
export abstract class Opaque {
  /** What may be shown of it. */
  abstract toJSON(): object;

  toString(): string {
    return inspect(this, { breakLength: Infinity });
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    return `${this.constructor.name} ${inspect(this.toJSON(), options)}`;
  }
}
