-- `decide` and `charge` of the library's ledger, step for step. A verdict is a line of text:
-- a word, the depth, and what that word needs. request.rs packs the request and reads the line.

local NONE = -1
local STEPS, BUDGET, RATE = 1, 2, 3
local ASKS_STANDING, ATTEMPTS, CHARGES = 0, 1, 2

local request = ARGV[1]
local sequence, reply_lifetime, per_root, per_subtree, issued, cost, tier, purpose, dry_run,
  require_registered, has_proof, has_gate, hop_count, scope, at =
  read('<dddddddBBBBBBI4c0', request)
dry_run = dry_run == 1

-- A request that comes again, because its reply was lost, gets that reply and is not charged.
local session, subject = ARGV[2], ARGV[3]
local reply_kept_until = 0
if known[session] then
  local last_sequence, last_reply
  reply_kept_until, last_sequence, last_reply = read('<ddBc0', known[session])
  if sequence <= last_sequence then
    return sequence == last_sequence and last_reply or redis.error_reply('STALE request')
  end
end

local hops, missing = {}, 0
local last_record = 3 + hop_count
for i = 1, hop_count do
  local field = ARGV[3 + i]
  local keep_until, max_steps, budget, rate_calls, rate_window, records
  keep_until, max_steps, budget, rate_calls, rate_window, records, at = read('<dddddB', request, at)
  local stored_until, revoked, ended, steps, spent, window, window_calls = 0, 0, 0, 0, 0, 0, 0
  if known[field] then
    stored_until, revoked, ended, steps, spent, window, window_calls = read(HOP_ROW, known[field])
  else
    missing = missing + 1
  end
  -- A clock that steps back opens no new window.
  if rate_calls ~= NONE and now - now % rate_window > window then
    window, window_calls = now - now % rate_window, 0
  end
  last_record = last_record + records
  hops[i] = {
    field = field, last_record = last_record, keep_until = keep_until, stored_until = stored_until,
    max_steps = max_steps, budget = budget, rate_calls = rate_calls,
    revoked = revoked, ended = ended, steps = steps, spent = spent,
    window = window, window_calls = window_calls,
  }
end
local caller, caller_depth = hops[hop_count], hop_count - 1

local function save(hop)
  local keep_until = hop.keep_until > hop.stored_until and hop.keep_until or hop.stored_until
  local row = pack(HOP_ROW, keep_until, hop.revoked, hop.ended, hop.steps, hop.spent, hop.window,
    hop.window_calls)
  if keep_until == hop.stored_until then
    set(hop.field, row)
  else
    put(hop.field, row)
  end
end

local function record(calls)
  for i = 1, hop_count do
    local hop = hops[i]
    hop.steps = hop.steps + calls
    hop.spent = math.min(hop.spent + cost, $LARGEST_AMOUNT)
    if hop.rate_calls ~= NONE then
      hop.window_calls = hop.window_calls + calls
    end
    save(hop)
  end
end

-- Marks as ended every hop whose steps or budget this would pass, and names the tightest.
local function end_those_passed(calls)
  local tightest, least, depth
  for i = 1, hop_count do
    local hop = hops[i]
    local counter, left = nil, 0
    if calls > 0 and hop.max_steps ~= NONE and hop.steps >= hop.max_steps then
      counter = STEPS
    elseif cost > 0 and hop.budget ~= NONE and hop.spent + cost > hop.budget then
      counter, left = BUDGET, math.max(hop.budget - hop.spent, 0)
    elseif calls > 0 and hop.rate_calls ~= NONE and hop.window_calls >= hop.rate_calls then
      counter = RATE
    end
    if counter then
      if hop.ended == 0 and counter ~= RATE then
        hop.ended = counter
      end
      if not tightest or counter < tightest or (counter == tightest and left < least) then
        tightest, least, depth = counter, left, i - 1
      end
    end
  end
  return tightest and string.format('exceeds %d %d %.0f', depth, tightest, least)
end

-- Revocations, agents and endings. Each names the shallowest hop that it holds for.
local function check_standing()
  if known[subject] and issued <= read('<d', known[subject]) then
    return 'subject 0'
  end
  for i = 1, hop_count do
    if hops[i].revoked ~= 0 then
      return 'revoked ' .. i - 1
    end
  end
  local first_record = 4 + hop_count
  for i = 1, hop_count do
    local any_registered = false
    for j = first_record, hops[i].last_record do
      local agent = known[ARGV[j]]
      if agent then
        local _, registered, suspended, max_tier, scopes = read(AGENT_ROW, agent)
        local covered = purpose ~= ATTEMPTS or scopes == ''
        if not covered then
          for _, pattern in ipairs(cjson.decode(scopes)) do
            local prefix = pattern:sub(-2) == '.*' and pattern:sub(1, -2)
            covered = covered or pattern == '*' or pattern == scope
              or (prefix and #scope > #prefix and scope:sub(1, #prefix) == prefix)
          end
        end
        if suspended ~= 0 then
          return 'suspended ' .. i - 1 .. ' ' .. ARGV[j]:sub(2)
        elseif not covered then
          return 'scope ' .. i - 1 .. ' ' .. ARGV[j]:sub(2)
        elseif purpose == ATTEMPTS and max_tier ~= NONE and (tier == NONE or tier > max_tier) then
          return 'tier ' .. i - 1 .. ' ' .. max_tier .. ' ' .. ARGV[j]:sub(2)
        end
        any_registered = any_registered or registered == 1
      end
    end
    if require_registered == 1 and not any_registered then
      return 'unregistered ' .. i - 1
    end
    first_record = hops[i].last_record + 1
  end
  for i = 1, hop_count do
    if hops[i].ended ~= 0 then
      return 'ended ' .. i - 1 .. ' ' .. hops[i].ended
    end
  end
end

local function decide()
  local id = caller.field:sub(2)
  local proof, proof_until, pending, text, answer_seen, approval, approval_until
  if has_proof == 1 then
    proof, proof_until, at = read('<c16d', request, at)
    proof = 'n' .. id .. proof
  end
  if has_gate == 1 then
    local has_approval
    pending, text, answer_seen, has_approval, at = read('<c16I4c0BB', request, at)
    pending = 'p' .. id .. pending
    if has_approval == 1 then
      approval, approval_until = read('<c16d', request, at)
      approval = 'n' .. id .. approval
    end
  end

  -- Past these times a missing row may be one that was pruned.
  if not dry_run and (caller.keep_until <= now or (proof and proof_until <= now)
    or (approval and approval_until <= now)) then
    return 'late ' .. caller_depth
  end
  local refusal = check_standing()
  if refusal then
    return refusal
  end
  if proof and get(proof) then
    return 'replay ' .. caller_depth
  end

  refusal = purpose == ATTEMPTS and end_those_passed(1)
  if refusal then
    -- An ending that needs a new row needs room; without it the call is denied all the same.
    for _, hop in ipairs(dry_run and {} or hops) do
      local rows = known[hop.field] and 0 or 1
      if hop.ended ~= 0 and not lack_of_room(hop.field:sub(2), rows, per_root, per_subtree) then
        save(hop)
      end
    end
    return refusal
  end

  if pending and (not approval or get(approval)) then
    local stored = get(pending)
    if stored then
      local keep_until, state, _, answer = read(PENDING_ROW, stored)
      if now < keep_until and state == REJECTED then
        return 'rejected ' .. caller_depth
      elseif now < keep_until and state == ACCEPTED and answer_seen == 0 then
        return 'answered 0 ' .. answer
      elseif now < keep_until and state == WAITING then
        return 'held'
      end
    end
    if not dry_run then
      local rows = stored and 0 or math.ceil(#text / PENDING_BYTES_PER_ROW)
      refusal = lack_of_room(id, rows, per_root, per_subtree)
      if not refusal then
        local keep_until = math.min(caller.keep_until, now + PENDING_LIFETIME)
        put(pending, pack(PENDING_ROW, keep_until, WAITING, #text, text, 0, ''))
      end
    end
    return refusal or 'held'
  end

  local rows = (purpose == ATTEMPTS and missing or 0) + (proof and 1 or 0) + (approval and 1 or 0)
  refusal = lack_of_room(id, rows, per_root, per_subtree)
  if refusal or dry_run then
    return refusal
  end
  if proof then
    put(proof, pack('<d', proof_until))
  end
  if approval then
    put(approval, pack('<d', approval == proof and math.max(approval_until, proof_until) or approval_until))
  end
  if pending then
    put(pending, false)
  end
  if purpose == ATTEMPTS then
    record(1)
  end
end

local verdict
if purpose == CHARGES then
  verdict = end_those_passed(0)
  record(0)
else
  verdict = decide()
end
verdict = verdict or 'allowed'

if writes[1] then
  -- Kept for twice as long as needed, so that the index is seldom touched.
  if reply_kept_until < now + reply_lifetime then
    put(session, pack('<ddBc0', now + 2 * reply_lifetime, sequence, #verdict, verdict))
  else
    set(session, pack('<ddBc0', reply_kept_until, sequence, #verdict, verdict))
  end
  commit()
end
return verdict
