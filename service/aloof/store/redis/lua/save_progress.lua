#!lua flags=allow-oom
--include _feed
local EVENTS, RELAY, RECEIVER = unpack(KEYS)
local holder, progress, events_kept = unpack(ARGV, 1, 3)
if redis.call('HGET', RECEIVER, 'holder') ~= holder then return 0 end
if redis.call('HGET', RECEIVER, 'progress') ~= progress then
  redis.call('HSET', RECEIVER, 'progress', progress)
  publish(open_feed(EVENTS, RELAY), ARGV, 4, '', events_kept)
end
return 1
