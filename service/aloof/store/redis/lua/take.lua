#!lua flags=allow-oom
-- Takes parcels out of an outbox, through the one known to be published, if given. Returns the name of the last one
-- ever taken, how many have been, how many wait, and the first of those.
local OUTBOX, PARCELS, RELAYED = unpack(KEYS)
local most_bytes, published = tonumber(ARGV[1]), ARGV[2]

-- The stream is never more than one call ahead of the outbox.
local index = published and redis.call('LPOS', OUTBOX, published, 'MAXLEN', CALL_ITEMS)
if index then
  redis.call('HDEL', PARCELS, unpack(redis.call('LPOP', OUTBOX, index + 1)))
  redis.call('HSET', RELAYED, 'last', published)
  redis.call('HINCRBY', RELAYED, 'count', index + 1)
end

local parcels, bytes = {}, 0
for at, name in ipairs(redis.call('LRANGE', OUTBOX, 0, CALL_ITEMS - 1)) do
  parcels[at] = {name, redis.call('HGET', PARCELS, name)}
  bytes = bytes + #parcels[at][2]
  if bytes >= most_bytes then break end
end
local relayed = redis.call('HMGET', RELAYED, 'last', 'count')
return {relayed[1] or '', tonumber(relayed[2]) or 0, redis.call('LLEN', OUTBOX), parcels}
