// The conformance suite has no flag for a token, so this puts one on each request that it makes.
import { subscribe } from "node:diagnostics_channel";

subscribe("undici:request:create", ({ request }) =>
  request.addHeader("authorization", `Bearer ${process.env.SUBGRANT_TOKEN}`),
);
