import { resolve } from "node:path";

import { list, plain, text } from "./convert.js";
import { call, callAsync } from "./frame.js";
import { Keyring } from "./keys.js";
import { addon } from "./native.js";
import { Store } from "./store.js";
import { Verifier, type VerifierOptions } from "./verifier.js";

/** The keyring, store and audit log that the command line uses. */
export class Home {
  private constructor(
    readonly path: string,
    readonly auditLog: string,
    readonly keyring: Keyring,
    readonly store: Store,
  ) {}

  /** Opens a folder, or else `SUBGRANT_HOME` with `SUBGRANT_STORE`, and makes what is missing. */
  static async open(folder?: string): Promise<Home> {
    const home = call(() =>
      addon.Home.at(folder === undefined ? undefined : resolve(text(folder, "folder"))),
    );
    const [keyring, store] = await callAsync(() => home.open());
    const [path, auditLog] = home.paths();
    return new Home(resolve(path), resolve(auditLog), new Keyring(keyring), new Store(store));
  }

  /** A verifier that writes this home's audit log, and keeps guarded tools out of its folder. */
  verifier(options: VerifierOptions = {}): Verifier {
    const { auditLog = this.auditLog, protect = [] } = plain(options, "options");
    return new Verifier(this.keyring, this.store, {
      ...options,
      auditLog,
      protect: [this.path, ...list(protect, "protect")],
    });
  }
}
