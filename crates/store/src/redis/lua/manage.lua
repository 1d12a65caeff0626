-- Everything but a decision. The request starts with the operation's name; each can be repeated.

local name, at = read('<I4c0', ARGV[1])
local field = ARGV[2]
local operations = {}

-- `revoke` and `revoke_as_holder` of the library's ledger. An operator's lasts FOREVER.
function operations.revoke()
  local keep_until, per_root, per_subtree = read('<ddd', ARGV[1], at)
  local row = { read(HOP_ROW, get(field) or pack(HOP_ROW, 0, 0, 0, 0, 0, 0, 0)) }
  local rows = (get(field) or keep_until == FOREVER) and 0 or 1
  local refusal = lack_of_room(field:sub(2), rows, per_root, per_subtree)
  if not refusal then
    put(field, pack(HOP_ROW, math.max(keep_until, row[1]), 1, unpack(row, 3, 7)))
  end
  return refusal or 'allowed'
end

-- `answer` of the library's ledger.
function operations.answer()
  local accepted, approval = read('<BI4c0', ARGV[1], at)
  if not get(field) or read('<d', get(field)) <= now then
    return 0
  end
  local _, _, request = read(PENDING_ROW, get(field))
  local state = accepted == 1 and ACCEPTED or REJECTED
  put(field, pack(PENDING_ROW, now + PENDING_LIFETIME, state, #request, request, #approval, approval))
  return 1
end

-- The row of each hop that is named, as seven integers.
function operations.usage()
  local rows = {}
  for i = 2, #ARGV do
    local row = fetched[i]
    rows[i - 1] = row and { unpack({ read(HOP_ROW, row) }, 1, 7) } or { 0, 0, 0, 0, 0, 0, 0 }
  end
  return rows
end

function operations.waiting()
  local requests = {}
  for _, member in ipairs(redis_call('ZRANGEBYSCORE', INDEX, WAITING_LIST, WAITING_LIST)) do
    local keep_until, _, request = read(PENDING_ROW, get(member:sub(2)))
    if now < keep_until then
      requests[#requests + 1] = request
    end
  end
  return requests
end

function operations.agents()
  local agents = {}
  for _, member in ipairs(redis_call('ZRANGEBYSCORE', INDEX, AGENT_LIST, AGENT_LIST)) do
    local _, registered, suspended, tier, scopes = read(AGENT_ROW, get(member))
    if registered + suspended > 0 then
      agents[#agents + 1] = { member:sub(2), registered, suspended, tier, scopes }
    end
  end
  return agents
end

-- Changes an agent's limits or its suspension, and returns the record under a higher version.
function operations.edit_agent()
  local version, registered, suspended, tier, scopes =
    read(AGENT_ROW, get(field) or pack(AGENT_ROW, 0, 0, 0, -1, 0, ''))
  local registers, rest = read('<B', ARGV[1], at)
  if registers == 1 then
    registered, tier, scopes = 1, read('<dI4c0', ARGV[1], rest)
  else
    suspended = read('<B', ARGV[1], rest)
  end
  version = math.max(version + 1, now)
  set(field, pack(AGENT_ROW, version, registered, suspended, tier, #scopes, scopes))
  index(AGENT_LIST, field)
  return get(field)
end

-- Keeps the record that starts with the higher number: an agent's version or a subject's cutoff.
-- So every bucket ends with the same one, in whatever order copies arrive.
function operations.keep_latest()
  local record = read('<I4c0', ARGV[1], at)
  if not get(field) or read('<d', get(field)) < read('<d', record) then
    set(field, record)
  end
  return 1
end

local reply = operations[name]()
commit()
return reply
