-- Counts abusive comments by author, thread and group, and raises alerts. Times are the records'.
--
-- Members of `activity`, where a subject is such as "author:DIGEST":
--   SUBJECT|TIME|WHO|PREFIX   a comment, and the author (or, for an author, the comment) it counts as
--   !SUBJECT|TIME|PREFIX      the same comment, if an alert covers it
--   OUTCOME:DIGEST|PREFIX     a reviewer's decision about one of the author's comments
-- `counted` lists each comment's members, so that it counts once and leaves whole.

-- The comments that are read on each side of a new one. `AlertOptions` allows no higher threshold.
local NEIGHBOURS = 200

local function moment(subject, time)
  return string.format('%s|%013.0f', subject, math.max(0, time))
end

-- Returns the comments of a window that holds `time` and reaches the rule's threshold, if any does.
-- Partitions are read at different speeds, so the window may end after `time`.
local function busy_window(subject, time, rule)
  local from, to = '[' .. moment(subject, time - rule.window), '(' .. moment(subject, time + rule.window + 1)
  if redis.call('ZLEXCOUNT', key.activity, from, to) < rule.threshold then return end
  local middle, comments = moment(subject, time + 1), {}
  local function read(member)
    local at, who, prefix = member:match('|(%d+)|(%x+)|(%x+)$', #subject)
    table.insert(comments, { time = tonumber(at), who = who, prefix = prefix })
  end
  local before = redis.call('ZREVRANGEBYLEX', key.activity, '(' .. middle, from, 'LIMIT', 0, NEIGHBOURS)
  for at = #before, 1, -1 do read(before[at]) end
  for _, member in ipairs(redis.call('ZRANGEBYLEX', key.activity, '[' .. middle, to, 'LIMIT', 0, NEIGHBOURS)) do
    read(member)
  end
  local first, distinct, seen = 1, 0, {}
  for last, comment in ipairs(comments) do
    seen[comment.who] = (seen[comment.who] or 0) + 1
    if seen[comment.who] == 1 then distinct = distinct + 1 end
    while comments[first].time < comment.time - rule.window do
      local who = comments[first].who
      seen[who] = seen[who] - 1
      if seen[who] == 0 then distinct = distinct - 1 end
      first = first + 1
    end
    if comment.time >= time and distinct >= rule.threshold then
      return { unpack(comments, first, last) }, distinct
    end
  end
end

local function raise(kind, subject, new, window, distinct)
  local ids = {}
  for at, comment in ipairs(window) do ids[at] = load(key.counted, comment.prefix).id end
  local alert = {
    kind = kind, subject = subject, name = new.counted.names[kind], count = distinct, ids = ids,
    first = window[1].time, last = window[#window].time, time = now,
  }
  redis.call('ZADD', key.alerts, now, cjson.encode(alert))
end

local function remember(prefix, counted)
  save(key.counted, prefix, counted)
  redis.call('ZADD', key.counted_until, 'NX', now + options.record, prefix)
  for _, name in ipairs({ key.activity, key.counted, key.counted_until }) do
    expire_later(name, options.record)
  end
end

-- Counts a comment, unless it or another version of it counts already.
function activity.count(new, group)
  local prefix, time = prefix_of(new.item), new.position.time
  local earlier = load(key.counted, prefix)
  if earlier then
    local was_dismissed = earlier.members[1] and not score(key.activity, earlier.members[1])
    if not was_dismissed or earlier.item == new.item then return end
    activity.drop(prefix)
  end
  local counted = { item = new.item, id = new.counted.id, author = new.author, members = {}, marks = {} }
  remember(prefix, counted)
  local digests = { author = new.author, thread = new.counted.thread, copies = new.counted.copies and group }
  for kind, digest in pairs(digests) do
    local subject, rule = kind .. ':' .. digest, options.rules and options.rules[kind]
    local who = kind ~= 'author' and new.author or prefix
    local member = moment(subject, time) .. '|' .. who .. '|' .. prefix
    redis.call('ZADD', key.activity, 0, member)
    table.insert(counted.members, member)
    local window, distinct
    if rule then window, distinct = busy_window(subject, time, rule) end
    if window then
      local marked = '!' .. subject
      local from, to = moment(marked, time - rule.window), moment(marked, time + rule.window + 1)
      if redis.call('ZLEXCOUNT', key.activity, '[' .. from, '(' .. to) == 0 then
        raise(kind, subject, new, window, distinct)
      end
      table.insert(counted.marks, moment(marked, time) .. '|' .. prefix)
      redis.call('ZADD', key.activity, 0, counted.marks[#counted.marks])
    end
  end
  save(key.counted, prefix, counted)
end

local function unjudge(prefix, counted)
  if not counted.author then return end
  for _, outcome in ipairs({ 'upheld', 'dismissed' }) do
    redis.call('ZREM', key.activity, outcome .. ':' .. counted.author .. '|' .. prefix)
  end
end

local function is_only_self_harm(judgement)
  local labels = cjson.decode(judgement).labels
  for label, applies in pairs(labels) do
    if applies == true and label ~= 'self_harm' then return false end
  end
  return labels.self_harm == true
end

-- Notes a reviewer's decision, or with no ruling takes it back. A dismissed comment stops counting.
function activity.judge(prefix, author, ruling)
  local counted, outcome = load(key.counted, prefix), ruling and ruling.outcome
  -- Whoever needs help has done nothing wrong.
  if outcome == 'upheld' and is_only_self_harm(ruling.judgement) then outcome = 'dismissed' end
  if not counted and not (author and outcome == 'upheld') then return end
  counted = counted or { author = author, members = {}, marks = {} }
  unjudge(prefix, counted)
  if outcome and counted.author then
    redis.call('ZADD', key.activity, 0, outcome .. ':' .. counted.author .. '|' .. prefix)
  end
  for _, member in ipairs(counted.members) do
    if outcome == 'dismissed' then
      redis.call('ZREM', key.activity, member)
    else
      redis.call('ZADD', key.activity, 0, member)
    end
  end
  remember(prefix, counted)
end

function activity.drop(prefix)
  local counted = load(key.counted, prefix)
  redis.call('ZREM', key.counted_until, prefix)
  if not counted then return end
  unjudge(prefix, counted)
  for _, members in ipairs({ counted.members, counted.marks }) do
    for _, member in ipairs(members) do redis.call('ZREM', key.activity, member) end
  end
  redis.call('HDEL', key.counted, prefix)
end

function activity.prefixes_of(author)
  local prefixes = {}
  for _, kind in ipairs({ 'author', 'upheld', 'dismissed' }) do
    for _, member in ipairs(starting(key.activity, kind .. ':' .. author .. '|')) do
      table.insert(prefixes, member:sub(-options.prefix_length))
    end
  end
  return prefixes
end

-- The author's other recent comments. `abusive` leaves out those that a reviewer dismissed.
function activity.record(author, prefix)
  local function others(kind, has_this)
    return count_starting(key.activity, kind .. ':' .. author .. '|') - (has_this and 1 or 0)
  end
  local function judged(outcome)
    return score(key.activity, outcome .. ':' .. author .. '|' .. prefix)
  end
  local counted = load(key.counted, prefix)
  local is_counted = counted and counted.author == author and #counted.members > 0
  local upheld = others('upheld', judged('upheld'))
  return {
    abusive = math.max(upheld, others('author', is_counted and not judged('dismissed'))),
    upheld = upheld,
    dismissed = others('dismissed', judged('dismissed')),
  }
end
