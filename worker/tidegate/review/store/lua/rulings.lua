-- People's decisions: making, keeping and undoing them.
--
-- A ruling is the decision that stands for an item: id, outcome, reviewer, time, judgement, the
-- item's details, and where they apply: token (of its lease), members (decided with it), previous
-- (the ruling it replaced, with kept_until), size and verdict_length. It outlasts the text, which is
-- "kept" for a while.

function rulings.save(item, ruling)
  save(key.rulings, item, ruling)
  redis.call('ZADD', key.ruled, 0, item)
  redis.call('ZADD', key.closed, 'GT', now + math.max(options.remember, options.keep), item)
  if ruling.details.author then redis.call('ZADD', key.by_author, 0, ruling.details.author .. item) end
end

function rulings.drop_kept(item)
  if redis.call('ZREM', key.decided, item) == 0 then return end
  local ruling = load(key.rulings, item)
  add_bytes('kept_bytes', -ruling.size)
  redis.call('HDEL', key.decisions, item)
  items.drop_parts(key.decided_texts, item)
  items.unindex(item, ruling.details)
end

function rulings.drop(item)
  rulings.drop_kept(item)
  local ruling = load(key.rulings, item)
  redis.call('HDEL', key.rulings, item)
  redis.call('ZREM', key.ruled, item)
  redis.call('ZREM', key.closed, item)
  if ruling then items.unindex(item, ruling.details) end
end

local function verdict_in(entry, ruling)
  local _, before = entry:find('^%["%a+",%d+,')
  return entry:sub(before + 1, before + ruling.verdict_length)
end

-- Keeps a ruling's entry and text for export and undo. The caller saves the ruling.
local function keep(item, ruling, entry, parts, kept_until)
  items.put_parts(key.decided_texts, item, parts)
  redis.call('HSET', key.decisions, item, entry)
  redis.call('ZADD', key.decided, kept_until, item)
  expire_later(key.decided_texts, kept_until - now)
  ruling.size = items.size(key.decided_texts, item, #entry)
  add_bytes('kept_bytes', ruling.size)
end

-- Drops the oldest kept texts while they take over half the budget. What a migration brought in
-- above that goes only as Redis needs the room.
local function trim_kept()
  local budget, pressure = memory_budget()
  local function bytes() return tonumber(get(key.counts, 'kept_bytes') or 0) end
  local allowed = math.min(allowance('kept_bytes', budget / 2), math.max(budget / 2, bytes() - pressure))
  for _ = 1, PAGE do
    local oldest = redis.call('ZRANGE', key.decided, 0, 0)[1]
    if not oldest or bytes() <= allowed then break end
    rulings.drop_kept(oldest)
  end
end

local function decide(item, judgement, members)
  local details, verdict, parts = load(key.details, item), get(key.verdicts, item), items.parts(key.texts, item)
  local entry, time = items.announce(
    details, request.outcome, verdict, request.judgement, details.replaces, options.retry)
  local ruling = {
    id = item .. '-' .. time, outcome = request.outcome, reviewer = request.reviewer, time = time,
    judgement = request.judgement, details = details, token = request.token, members = members,
    previous = load(key.rulings, item), verdict_length = #verdict,
  }
  if ruling.previous then ruling.previous.kept_until = score(key.decided, item) end
  rulings.drop_kept(item)
  if parts.text and options.keep > 0 then
    parts.passage = request.passages[item]
    keep(item, ruling, entry, parts, now + options.keep)
  end
  rulings.save(item, ruling)
  items.remove(item, details)
  items.tally(details, request.outcome, time, judgement, 1)
  activity.judge(prefix_of(item), details.author, ruling)
  return entry
end

-- Returns the outbox entries, which are left to the caller for a while; or false for a stale lease.
function commands.decide()
  if not order.is_held(request.item, request.token, request.reviewer) then return false end
  local judgement, members = cjson.decode(request.judgement), groups.chosen(request.item, request.reviewer)
  local entries = { decide(request.item, judgement, members) }
  for _, member in ipairs(members) do table.insert(entries, decide(member, judgement)) end
  redis.call('HSET', key.last_decided, request.reviewer, request.item)
  trim_kept()
  return entries
end

local function can_undo(item, ruling, reviewer)
  return ruling ~= nil and ruling.reviewer == reviewer
    and not score(key.priority, item)
    and (score(key.decided, item) or 0) > now
    and redis.call('HEXISTS', key.decided_texts, item) == 1
end

-- Lets a replaced ruling stand again, with its text for the time that it had left.
local function reinstate(item, ruling, verdict, parts)
  if (ruling.kept_until or 0) > now then
    local details = ruling.details
    local entry = items.entry(details, ruling.outcome, ruling.time, verdict, ruling.judgement, details.replaces)
    ruling.verdict_length = #verdict
    keep(item, ruling, entry, parts, ruling.kept_until)
  end
  rulings.save(item, ruling)
end

local function undo(item, ruling)
  local details, previous = ruling.details, ruling.previous
  local verdict, parts = verdict_in(get(key.decisions, item), ruling), items.parts(key.decided_texts, item)
  local judged = { text = parts.text, context = parts.context, passage = parts.passage }
  items.tally(details, ruling.outcome, ruling.time, cjson.decode(ruling.judgement), -1)
  details.changed, details.replaces, parts.passage = ruling.time, ruling.id, nil
  local entry, time = items.announce(details, 'undone', verdict, nil, ruling.id, options.retry)
  items.tally(details, 'undone', time, nil, 1)
  details.changed, details.arrived = time, details.arrived or now
  details.expires = math.max(details.expires or 0, now + options.expire / 2)
  items.open(item, details, verdict, parts)
  rulings.drop(item)
  if previous then reinstate(item, previous, verdict, judged) end
  order.release(item, previous and details.kind == 'appeal' and '!' .. previous.reviewer or nil)
  activity.judge(prefix_of(item), details.author, previous)
  return entry
end

-- Reopens a reviewer's own decision, with those made along with it, and leases it to them again.
-- Returns the outbox entries, or false if it cannot be undone.
function commands.undo()
  local ruling = load(key.rulings, request.item)
  if not can_undo(request.item, ruling, request.reviewer) then return false end
  local entries = { undo(request.item, ruling) }
  for _, member in ipairs(ruling.members or {}) do
    local own = load(key.rulings, member)
    if can_undo(member, own, request.reviewer) and own.token == ruling.token then
      table.insert(entries, undo(member, own))
    end
  end
  order.lease(request.item, request.token, request.reviewer)
  redis.call('HDEL', key.last_decided, request.reviewer)
  return entries
end

local function describe(item, reviewer)
  local ruling, entry = load(key.rulings, item), get(key.decisions, item)
  return {
    item = item, details = load(key.details, item), ruling = ruling,
    verdict = get(key.verdicts, item) or entry and verdict_in(entry, ruling),
    text = get(key.texts, item) or get(key.decided_texts, item),
    is_leased = score(key.leased, item) ~= nil, can_undo = can_undo(item, ruling, reviewer),
  }
end

-- Describes one item, or with none named the one that the reviewer last decided.
function commands.describe()
  local item = request.item or get(key.last_decided, request.reviewer)
  return item and describe(item, request.reviewer) or false
end

-- Describes the versions of a comment that wait or were decided, and says if it was erased.
function commands.find()
  local versions, seen = {}, {}
  for _, set in ipairs({ key.by_name, key.ruled }) do
    for _, item in ipairs(starting(set, request.prefix, request.most)) do
      if not seen[item] then table.insert(versions, describe(item)) end
      seen[item] = true
    end
  end
  local erased = score(key.forgotten, request.prefix) and 'forgotten'
    or score(key.deleted, request.prefix) and 'withdrawn'
  return { versions = versions, erased = erased }
end

-- Takes in decisions that Kafka has and Redis has lost.
function commands.remember()
  for _, ruling in ipairs(request.rulings) do
    local item, waiting = ruling.item, load(key.details, ruling.item)
    local is_current = get(key.rulings, item) or waiting and waiting.changed
    if not is_current and not erasure.covers({ item = item, position = ruling.details.position }) then
      -- A replay may have reopened it since Redis was lost.
      if waiting and not waiting.reports and waiting.kind ~= 'appeal' then items.remove(item, waiting) end
      rulings.save(item, ruling)
    end
  end
end
