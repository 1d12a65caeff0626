// The official TypeScript packages, from where scripts/install-mcp puts them.
import { createRequire } from "node:module";

const require = createRequire(new URL("../../../../../.tools/mcp/", import.meta.url));

export const sdk = (name) => require(`@modelcontextprotocol/${name}`);
