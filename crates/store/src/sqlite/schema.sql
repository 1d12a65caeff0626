-- Times are microseconds since 1970, money is millionths, and a hop is the bytes of its id,
-- so the rows of one run lie side by side.

CREATE TABLE hops (
  hop BLOB PRIMARY KEY, revoked INT, ended TEXT,
  steps INT, spent INT, window_start INT, window_calls INT, keep_until INT
) WITHOUT ROWID;
CREATE INDEX hops_expiry ON hops (keep_until);

CREATE TABLE nonces (hop BLOB, nonce BLOB, keep_until INT, PRIMARY KEY (hop, nonce)) WITHOUT ROWID;
CREATE INDEX nonces_expiry ON nonces (keep_until);

-- A call waits while `accepted` is null. `weight` is the number of rows that it counts as.
CREATE TABLE pending (
  hop BLOB, id BLOB, weight INT, keep_until INT, accepted INT, approval TEXT, request TEXT,
  UNIQUE (hop, id)
);
CREATE INDEX pending_expiry ON pending (keep_until);

-- The rows at and below each root and each hop at depth 1.
CREATE TABLE counts (hop BLOB PRIMARY KEY, live INT) WITHOUT ROWID;

CREATE TABLE agents (
  name TEXT PRIMARY KEY, tier INT, scopes TEXT, registered INT, suspended INT
) WITHOUT ROWID;

CREATE TABLE subjects (name TEXT PRIMARY KEY, cutoff INT) WITHOUT ROWID;
