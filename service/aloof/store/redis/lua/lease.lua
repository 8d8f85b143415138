#!lua flags=allow-oom
-- A field and not a TTL, so that no eviction policy can take a lease away.
--include _feed
local RECEIVER, RECEIVERS = unpack(KEYS)
local holder, milliseconds, name = unpack(ARGV)
local held = redis.call('HMGET', RECEIVER, 'holder', 'until')
if held[1] and held[1] ~= holder and tonumber(held[2]) > now then return 0 end
redis.call('HSET', RECEIVER, 'holder', holder, 'until', now + milliseconds)
redis.call('SADD', RECEIVERS, name)
return 1
