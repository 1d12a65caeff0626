-- The rows of one bucket. Every script starts with this file; script.rs fills in each $NAME.
--
-- KEYS[1] is a hash. A field is one letter for the kind of row, then the row's key:
--   h hop        a hop's row               c hop      the live rows at and below a hop
--   n hop nonce  a spent nonce             a name     an agent's record
--   p hop id     a pending call            s name     a subject's cutoff
--   r session    a session's last reply    due        when the next row expires
-- KEYS[2] is a sorted set of the fields that expire, by time. Scores below zero hold two lists.
-- ARGV[1] is the packed request, and the rest are the fields that it is about.
--
-- Redis does not undo the writes of a script that fails, so all are held back until `commit`.

local ROWS, INDEX = KEYS[1], KEYS[2]
local WAITING_LIST, AGENT_LIST = -1, -2
local FOREVER = 2 ^ 53
local ROOT_BYTES, DEPTH_1_BYTES, ITEM_BYTES = $ROOT_BYTES, $DEPTH_1_BYTES, 16
local PENDING_BYTES_PER_ROW, PENDING_LIFETIME = $PENDING_BYTES_PER_ROW, $PENDING_LIFETIME
local PRUNE_BATCH = 128

-- A row that expires starts with its `keep_until`.
local HOP_ROW = '<dBBdddd' -- revoked, ended, steps, spent, window, window_calls
local PENDING_ROW = '<dBI4c0I4c0' -- state, request, approval
local WAITING, ACCEPTED, REJECTED = 0, 1, 2
local AGENT_ROW = '<dBBdI4c0' -- version, registered, suspended, tier, scopes as JSON

local redis_call, pack, read = redis.call, struct.pack, struct.unpack
local clock = redis_call('TIME')
local now = clock[1] * 1e6 + clock[2]

local known = {} -- field -> value, or false if there is none
local writes = {} -- field, value, field, value
local scores, removals -- for the index, and the fields that go; made when first needed

local function get(field)
  if known[field] == nil then
    known[field] = redis_call('HGET', ROWS, field)
  end
  return known[field]
end

-- Sets a field, or removes it if `value` is false, and does no bookkeeping.
local function set(field, value)
  known[field] = value
  if value then
    local count = #writes
    writes[count + 1], writes[count + 2] = field, value
  else
    removals = removals or {}
    removals[#removals + 1] = field
  end
end

local function index(score, member)
  scores = scores or {}
  local count = #scores
  scores[count + 1], scores[count + 2] = score, member
end

local function commit()
  if scores then
    redis_call('ZADD', INDEX, unpack(scores))
  end
  if writes[1] then
    redis_call('HSET', ROWS, unpack(writes))
  end
  for i = 1, removals and #removals or 0 do
    if not known[removals[i]] then
      redis_call('HDEL', ROWS, removals[i])
      redis_call('ZREM', INDEX, removals[i])
    end
  end
end

-- Adds, replaces or removes a row that expires, and keeps the index and the counts true.
local function put(field, value)
  local kind = field:sub(1, 1)
  local function weight(row)
    if not row or kind == 'r' or read('<d', row) == FOREVER then
      return 0
    elseif kind == 'p' then
      return math.ceil(#select(3, read(PENDING_ROW, row)) / PENDING_BYTES_PER_ROW)
    end
    return 1
  end

  local change = weight(value) - weight(get(field))
  local hop = field:sub(2, kind == 'h' and -1 or -1 - ITEM_BYTES)
  for _, bytes in ipairs({ ROOT_BYTES, DEPTH_1_BYTES }) do
    if change ~= 0 and #hop >= bytes then
      local counter = 'c' .. hop:sub(1, bytes)
      local count = (get(counter) or 0) + change
      set(counter, count > 0 and count)
    end
  end
  set(field, value)
  if value then
    local keep_until = read('<d', value)
    index(keep_until, field)
    if keep_until < (get('due') or math.huge) + 0 then
      set('due', keep_until)
    end
  end
  if kind == 'p' then
    if value and select(2, read(PENDING_ROW, value)) == WAITING then
      index(WAITING_LIST, 'w' .. field)
    else
      set('w' .. field, false)
    end
  end
end

-- fetched[i] is the value of ARGV[i], and fetched[1] that of `due`.
local fetched = redis_call('HMGET', ROWS, 'due', unpack(ARGV, 2))

-- A batch is more than any one call adds, so expired rows never pile up.
if fetched[1] and fetched[1] + 0 <= now then
  local expired = redis_call('ZRANGEBYSCORE', INDEX, 0, now, 'LIMIT', 0, PRUNE_BATCH)
  for _, field in ipairs(expired) do
    put(field, false)
  end
  local after = redis_call('ZRANGEBYSCORE', INDEX, 0, '+inf', 'WITHSCORES', 'LIMIT', #expired, 1)
  set('due', after[2] or false)
  -- A full server lets a script write once it has removed something, so it can prune itself.
  redis_call('ZREM', INDEX, expired[1] or 'due')
  commit()
  writes, scores, removals = {}, nil, nil
  fetched = redis_call('HMGET', ROWS, 'due', unpack(ARGV, 2))
end
