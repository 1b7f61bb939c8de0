-- Every change to the review queue, each one atomic. ARGV is a command, the options as JSON, and
-- the command's arguments. An item is named by its verdict id; times are the server's, in ms.

local priority = KEYS[1]       -- sorted set: every open item, the most severe highest
local ready = KEYS[2]          -- sorted set: the same, less those that are leased
local arrived = KEYS[3]        -- sorted set: when each open item came
local by_name = KEYS[4]        -- sorted set: open items and kept decisions, to search by prefix
local verdicts = KEYS[5]       -- hash: an open item's verdict, as JSON
local texts = KEYS[6]          -- hash: an open item's text
local leased = KEYS[7]         -- sorted set: when each lease ends
local leases = KEYS[8]         -- hash: a leased item's "token reviewer"
local holding = KEYS[9]        -- hash: the item that each reviewer last claimed
local skipped = KEYS[10]       -- hash: " name name ", the reviewers who passed an item over
local closed = KEYS[11]        -- sorted set: items that a replay must not reopen, and until when
local decided = KEYS[12]       -- sorted set: decisions kept for export, and until when
local decisions = KEYS[13]     -- hash: a kept decision's outbox entry
local decided_texts = KEYS[14] -- hash: a kept decision's text
local outbox = KEYS[15]        -- sorted set: outcomes that Kafka has not acknowledged, by next try
local counts = KEYS[16]        -- hash: totals, and the format number
local expiring = KEYS[17]      -- sorted set: when each open item expires

local FORMAT = '1'
if (redis.call('HGET', counts, 'format') or FORMAT) ~= FORMAT then
  return redis.error_reply('FORMAT this queue was written by a newer Tidegate')
end

local options = cjson.decode(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local SWEEP = 1000

local function due(set, time)
  return redis.call('ZRANGEBYSCORE', set, '-inf', time, 'LIMIT', 0, SWEEP)
end

local function versions(prefix)
  return redis.call('ZRANGEBYLEX', by_name, '[' .. prefix, '(' .. prefix .. '~')
end

local function release(item)
  redis.call('ZREM', leased, item)
  redis.call('HDEL', leases, item)
  redis.call('ZADD', ready, redis.call('ZSCORE', priority, item), item)
end

-- An item leaves only by way of the outbox, so Redis holds it until Kafka has its outcome.
local function close(item, outcome, judgement, delay)
  local verdict = redis.call('HGET', verdicts, item)
  local entry = string.format('["%s",%.0f,%s,%s]', outcome, now, verdict, judgement or 'null')
  redis.call('ZADD', outbox, now + (delay or 0), entry)
  -- Audits, which alone have no severity, are counted apart.
  local is_audit = tonumber(redis.call('ZSCORE', priority, item)) < 0
  redis.call('HINCRBY', counts, (is_audit and 'audit_' or '') .. outcome, 1)
  for _, set in ipairs({ priority, ready, arrived, expiring, by_name, leased }) do
    redis.call('ZREM', set, item)
  end
  for _, hash in ipairs({ verdicts, texts, leases, skipped }) do
    redis.call('HDEL', hash, item)
  end
  return entry
end

local function drop_decision(item)
  redis.call('ZREM', decided, item)
  redis.call('ZREM', by_name, item)
  redis.call('HDEL', decisions, item)
  redis.call('HDEL', decided_texts, item)
end

-- Texts expire by the sweep. Should no worker or desk be running, their whole hash does.
local function expire_later(hash, lifetime)
  if redis.call('PTTL', hash) < lifetime then redis.call('PEXPIRE', hash, lifetime) end
end

-- Lifetimes are fixed when an item comes or is decided, so a command that is run with other
-- settings cannot shorten them.
local function sweep()
  for _, item in ipairs(due(leased, now)) do release(item) end
  for _, item in ipairs(due(expiring, now)) do
    if not redis.call('ZSCORE', leased, item) then close(item, 'expired') end
  end
  for _, item in ipairs(due(decided, now)) do drop_decision(item) end
  redis.call('ZREMRANGEBYSCORE', closed, '-inf', now)
end

local function holds(item, token, reviewer)
  return redis.call('HGET', leases, item) == token .. ' ' .. reviewer
    and tonumber(redis.call('ZSCORE', leased, item)) > now
end

local function next_for(reviewer)
  local held = redis.call('HGET', holding, reviewer)
  local token, holder = string.match(held and redis.call('HGET', leases, held) or '', '(%S+) (.+)')
  if holder == reviewer then return held, token end
  for rank = 0, redis.call('ZCARD', ready) - 1 do
    local item = redis.call('ZREVRANGE', ready, rank, rank)[1]
    if not string.find(redis.call('HGET', skipped, item) or '', ' ' .. reviewer .. ' ', 1, true) then
      return item
    end
  end
end

local commands = {}

-- Arguments: item, severity, verdict, text; repeated. Returns how many were new.
function commands.add()
  local added = 0
  for at = 3, #ARGV, 4 do
    local item = ARGV[at]
    if not redis.call('ZSCORE', closed, item) and not redis.call('ZSCORE', by_name, item) then
      -- Severity in thousandths, then the oldest first.
      local score = string.format('%.0f', math.floor(ARGV[at + 1] * 1000) * 1e10 - clock[1])
      redis.call('ZADD', priority, score, item)
      redis.call('ZADD', ready, score, item)
      redis.call('ZADD', arrived, now, item)
      redis.call('ZADD', expiring, now + options.expire, item)
      redis.call('ZADD', by_name, 0, item)
      redis.call('HSET', verdicts, item, ARGV[at + 2])
      redis.call('HSET', texts, item, ARGV[at + 3])
      added = added + 1
    end
  end
  redis.call('HSET', counts, 'format', FORMAT)
  if added > 0 then expire_later(texts, options.expire) end
  local excess = math.min(redis.call('ZCARD', priority) - options.cap, added + SWEEP)
  if excess > 0 then
    for _, item in ipairs(redis.call('ZRANGE', ready, 0, excess - 1)) do close(item, 'shed') end
  end
  return added
end

-- Arguments: the outcome, then prefixes. Returns how many texts were erased.
function commands.erase()
  local erased = 0
  for at = 4, #ARGV do
    for _, item in ipairs(versions(ARGV[at])) do
      if redis.call('HEXISTS', verdicts, item) == 1 then close(item, ARGV[3]) end
      drop_decision(item)
      -- A deleted comment can be posted again, and must then be reviewed again.
      if ARGV[3] == 'forgotten' then redis.call('ZADD', closed, now + options.remember, item) end
      erased = erased + 1
    end
  end
  return erased
end

-- Arguments: items that were decided elsewhere.
function commands.remember()
  for at = 3, #ARGV do redis.call('ZADD', closed, now + options.remember, ARGV[at]) end
end

-- Arguments: the reviewer and a fresh token. One who holds an item gets it again, renewed.
function commands.claim()
  sweep()
  for _ = 1, SWEEP do
    local item, token = next_for(ARGV[3])
    if not item then return end
    local text = redis.call('HGET', texts, item)
    if text then
      token = token or ARGV[4]
      redis.call('ZREM', ready, item)
      redis.call('ZADD', leased, now + options.lease, item)
      redis.call('HSET', leases, item, token .. ' ' .. ARGV[3])
      redis.call('HSET', holding, ARGV[3], item)
      return { token, redis.call('HGET', verdicts, item), text }
    end
    close(item, 'expired')
  end
end

-- Arguments: item, token, reviewer. Returns 1, or nothing for a stale lease.
function commands.skip()
  if not holds(ARGV[3], ARGV[4], ARGV[5]) then return end
  release(ARGV[3])
  redis.call('HSET', skipped, ARGV[3], (redis.call('HGET', skipped, ARGV[3]) or ' ') .. ARGV[5] .. ' ')
  return 1
end

-- Arguments: item, token, reviewer, outcome, judgement. Returns the outbox entry, which is left to
-- the caller for a while; or nothing for a stale lease.
function commands.decide()
  local item, outcome = ARGV[3], ARGV[6]
  if not holds(item, ARGV[4], ARGV[5]) then return end
  local text = redis.call('HGET', texts, item)
  local entry = close(item, outcome, ARGV[7], options.retry)
  redis.call('ZADD', closed, now + options.remember, item)
  if text and options.keep > 0 then
    redis.call('ZADD', decided, now + options.keep, item)
    redis.call('ZADD', by_name, 0, item)
    redis.call('HSET', decisions, item, entry)
    redis.call('HSET', decided_texts, item, text)
    expire_later(decided_texts, options.keep)
  end
  return entry
end

-- Returns outbox entries to send. They come due again unless `reported` removes them.
function commands.unreported()
  sweep()
  local entries = due(outbox, now)
  for _, entry in ipairs(entries) do redis.call('ZADD', outbox, now + options.retry, entry) end
  return entries
end

function commands.reported()
  for at = 3, #ARGV do redis.call('ZREM', outbox, ARGV[at]) end
end

function commands.stats()
  sweep()
  local oldest = redis.call('ZRANGE', arrived, 0, 0, 'WITHSCORES')[2]
  return {
    redis.call('ZCARD', priority), redis.call('ZCARD', leased), redis.call('ZCARD', outbox),
    oldest and now - oldest or 0, redis.call('HGETALL', counts),
  }
end

return commands[ARGV[1]]()
