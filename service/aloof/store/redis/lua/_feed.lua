-- A stream of events, and its state in a hash. An event's id is its mark: see feed.py.
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function open_feed(stream, state)
  local stored = redis.call('HMGET', state, 'era', 'time', 'number')
  local time, number = tonumber(stored[2]) or 0, tonumber(stored[3]) or 0
  return {stream = stream, state = state, era = stored[1], time = time, number = number}
end

local function newest_id(feed) return string.format('%.0f-%.0f', feed.time, feed.number) end

-- Adds the events that end a list, three words each, if their type starts with the prefix.
local function publish(feed, words, from, prefix, kept)
  local before = feed.number
  for at = from, #words, 3 do
    if string.sub(words[at + 1], 1, #prefix) == prefix then
      feed.time, feed.number = math.max(feed.time, now), feed.number + 1
      local stream, kind, body = unpack(words, at, at + 2)
      redis.call('XADD', feed.stream, newest_id(feed), 'stream', stream, 'type', kind, 'event', body)
    end
  end
  if feed.number == before then return end
  redis.call('XTRIM', feed.stream, 'MAXLEN', kept)
  local era = feed.era or string.sub(redis.sha1hex(clock[1] .. '.' .. clock[2]), 1, 8)
  redis.call('HSET', feed.state, 'era', era, 'time', feed.time, 'number', feed.number)
end
