-- `decide` and `charge` of the library's ledger, in the same order. A verdict is a line of text:
-- a word, the depth, and what that word needs. request.rs packs the request and reads the line.
--
-- ARGV: the request, the session, the subject, each hop, then the agent records of each hop.
-- Lua makes every table and function anew on each run, so the common path here has few.

local NONE = -1
local STEPS, BUDGET, RATE = 1, 2, 3
local ATTEMPTS, CHARGES = 1, 2 -- or 0, to ask only whether the chain stands
local SESSION, SUBJECT, ROOT = 2, 3, 4
local REPLY_ROW = '<ddBc0' -- sequence, verdict

local ARGV = ARGV
local request = ARGV[1]
local sequence, reply_lifetime, per_root, per_subtree, issued, cost, tier, purpose, dry_run,
  require_registered, has_proof, has_gate, hop_count, scope, at =
  read('<dddddddBBBBBBI4c0', request)
dry_run = dry_run == 1

-- A request that comes again, because its reply was lost, gets that reply and is not charged.
local reply_until = 0
if fetched[SESSION] then
  local last_sequence, last_verdict
  reply_until, last_sequence, last_verdict = read(REPLY_ROW, fetched[SESSION])
  if sequence <= last_sequence then
    return sequence == last_sequence and last_verdict or redis.error_reply('STALE request')
  end
end

-- One pass over the hops finds each kind of refusal, and works out their rows: `charged` for a
-- call that is allowed or a cost after the fact, and `endings` for a call that passes a limit.
local revocation, agent_refusal, ending, tightest, least, tightest_depth
local charged, endings, missing, caller_until = { false, false, false, false }, nil, 0, 0
local outdated -- hops whose row is new or has a new `keep_until`
local calls = purpose == ATTEMPTS and 1 or 0
local record_at = ROOT + hop_count

for depth = 0, hop_count - 1 do
  local max_steps, budget, rate_calls, rate_window, records
  caller_until, max_steps, budget, rate_calls, rate_window, records, at = read('<dddddB', request, at)
  local keep_until, revoked, ended, steps, spent, window, window_calls = 0, 0, 0, 0, 0, 0, 0
  if fetched[ROOT + depth] then
    keep_until, revoked, ended, steps, spent, window, window_calls =
      read(HOP_ROW, fetched[ROOT + depth])
  else
    missing = missing + 1
  end
  if keep_until < caller_until then
    keep_until, outdated = caller_until, outdated or {}
    outdated[depth] = true
  end
  revocation = revocation or (revoked ~= 0 and 'revoked ' .. depth)
  ending = ending or (ended ~= 0 and 'ended ' .. depth .. ' ' .. ended)

  local any_registered = false
  for i = record_at, record_at + records - 1 do
    if fetched[i] and not agent_refusal then
      local _, registered, suspended, max_tier, scopes = read(AGENT_ROW, fetched[i])
      local covered = purpose ~= ATTEMPTS or scopes == ''
      if not covered then
        for _, pattern in ipairs(cjson.decode(scopes)) do
          local prefix = pattern:sub(-2) == '.*' and pattern:sub(1, -2)
          covered = covered or pattern == '*' or pattern == scope
            or (prefix and #scope > #prefix and scope:sub(1, #prefix) == prefix)
        end
      end
      if suspended ~= 0 then
        agent_refusal = 'suspended ' .. depth .. ' ' .. ARGV[i]:sub(2)
      elseif not covered then
        agent_refusal = 'scope ' .. depth .. ' ' .. ARGV[i]:sub(2)
      elseif purpose == ATTEMPTS and max_tier ~= NONE and (tier == NONE or tier > max_tier) then
        agent_refusal = 'tier ' .. depth .. ' ' .. max_tier .. ' ' .. ARGV[i]:sub(2)
      end
      any_registered = any_registered or registered == 1
    end
  end
  record_at = record_at + records
  if require_registered == 1 and not any_registered then
    agent_refusal = agent_refusal or 'unregistered ' .. depth
  end

  -- A clock that steps back opens no new window.
  if rate_calls ~= NONE and now - now % rate_window > window then
    window, window_calls = now - now % rate_window, 0
  end
  local counter, left = nil, 0
  if calls > 0 and max_steps ~= NONE and steps >= max_steps then
    counter = STEPS
  elseif cost > 0 and budget ~= NONE and spent + cost > budget then
    counter, left = BUDGET, math.max(budget - spent, 0)
  elseif calls > 0 and rate_calls ~= NONE and window_calls >= rate_calls then
    counter = RATE
  end
  if counter and (not tightest or counter < tightest or (counter == tightest and left < least)) then
    tightest, least, tightest_depth = counter, left, depth
  end
  if counter and counter ~= RATE and ended == 0 then
    ended, endings = counter, endings or {}
    endings[depth] = pack(HOP_ROW, keep_until, revoked, ended, steps, spent, window, window_calls)
  end

  spent = spent + cost > $LARGEST_AMOUNT and $LARGEST_AMOUNT or spent + cost
  window_calls = rate_calls ~= NONE and window_calls + calls or window_calls
  charged[depth + 1] =
    pack(HOP_ROW, keep_until, revoked, ended, steps + calls, spent, window, window_calls)
end

local caller_depth = hop_count - 1
local caller = ARGV[ROOT + caller_depth]:sub(2)
local overrun = tightest and string.format('exceeds %d %d %.0f', tightest_depth, tightest, least)

local proof, proof_until, pending, text, answer_seen, has_approval, approval, approval_until
if has_proof == 1 then
  proof, proof_until, at = read('<c16d', request, at)
  proof = 'n' .. caller .. proof
end
if has_gate == 1 then
  pending, text, answer_seen, has_approval, at = read('<c16I4c0BB', request, at)
  pending = 'p' .. caller .. pending
end
if has_approval == 1 then
  approval, approval_until = read('<c16d', request, at)
  approval = 'n' .. caller .. approval
end

local verdict, records_cost
if purpose == CHARGES then
  verdict, records_cost = overrun, true

-- Past these times a missing row may be one that was pruned.
elseif not dry_run and (caller_until <= now or (proof and proof_until <= now)
  or (approval and approval_until <= now)) then
  verdict = 'late ' .. caller_depth

elseif fetched[SUBJECT] and issued <= read('<d', fetched[SUBJECT]) then
  verdict = 'subject 0'

elseif revocation or agent_refusal or ending then
  verdict = revocation or agent_refusal or ending

elseif proof and get(proof) then
  verdict = 'replay ' .. caller_depth

elseif overrun then
  verdict = overrun
  -- An ending that needs a new row needs room; without it the call is denied all the same.
  for depth = 0, (endings and not dry_run) and caller_depth or -1 do
    local field, rows = ARGV[ROOT + depth], fetched[ROOT + depth] and 0 or 1
    if endings[depth] and not lack_of_room(field:sub(2), rows, per_root, per_subtree) then
      put(field, endings[depth])
    end
  end

-- With no unspent approval, hand over the person's answer or leave the request to wait for one.
elseif pending and (not approval or get(approval)) then
  local keep_until, state, answer, _ = 0
  if get(pending) then
    keep_until, state, _, answer = read(PENDING_ROW, get(pending))
  end
  state = now < keep_until and state
  if state == REJECTED then
    verdict = 'rejected ' .. caller_depth
  elseif state == ACCEPTED and answer_seen == 0 then
    verdict = 'answered 0 ' .. answer
  elseif state ~= WAITING and not dry_run then
    local rows = get(pending) and 0 or math.ceil(#text / PENDING_BYTES_PER_ROW)
    verdict = lack_of_room(caller, rows, per_root, per_subtree)
    if not verdict then
      keep_until = math.min(caller_until, now + PENDING_LIFETIME)
      put(pending, pack(PENDING_ROW, keep_until, WAITING, #text, text, 0, ''))
    end
  end
  verdict = verdict or 'held'

else
  local rows = calls * missing + (proof and 1 or 0) + (approval and 1 or 0)
  verdict = lack_of_room(caller, rows, per_root, per_subtree)
  if not verdict and not dry_run then
    if proof then
      put(proof, pack('<d', proof_until))
    end
    if approval and not (approval == proof and approval_until < proof_until) then
      put(approval, pack('<d', approval_until))
    end
    if pending then
      put(pending, false)
    end
    records_cost = purpose == ATTEMPTS
  end
end
verdict = verdict or 'allowed'

for depth = 0, records_cost and caller_depth or -1 do
  if outdated and outdated[depth] then
    put(ARGV[ROOT + depth], charged[depth + 1])
  else
    local count = #writes
    writes[count + 1], writes[count + 2] = ARGV[ROOT + depth], charged[depth + 1]
  end
end

if writes[1] then
  -- Kept for twice as long as needed, so that the index is seldom touched.
  if reply_until < now + reply_lifetime then
    put(ARGV[SESSION], pack(REPLY_ROW, now + 2 * reply_lifetime, sequence, #verdict, verdict))
  else
    set(ARGV[SESSION], pack(REPLY_ROW, reply_until, sequence, #verdict, verdict))
  end
  commit()
end
return verdict
