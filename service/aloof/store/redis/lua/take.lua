#!lua flags=allow-oom
-- Takes the parcels that are named as published from the front of an outbox. Returns the name of the last one ever
-- taken, how many have been, how many wait, and the first of those.
local OUTBOX, PARCELS, RELAYED = unpack(KEYS)
local most_bytes, is_published = tonumber(ARGV[1]), {}
for at = 2, #ARGV do is_published[ARGV[at]] = true end

while #ARGV > 1 and is_published[redis.call('LINDEX', OUTBOX, 0)] do
  local name = redis.call('LPOP', OUTBOX)
  redis.call('HDEL', PARCELS, name)
  redis.call('HSET', RELAYED, 'last', name)
  redis.call('HINCRBY', RELAYED, 'count', 1)
end

local parcels, bytes = {}, 0
for at, name in ipairs(redis.call('LRANGE', OUTBOX, 0, CALL_ITEMS - 1)) do
  parcels[at] = {name, redis.call('HGET', PARCELS, name)}
  bytes = bytes + #parcels[at][2]
  if bytes >= most_bytes then break end
end
local relayed = redis.call('HMGET', RELAYED, 'last', 'count')
return {relayed[1] or '', tonumber(relayed[2]) or 0, redis.call('LLEN', OUTBOX), parcels}
