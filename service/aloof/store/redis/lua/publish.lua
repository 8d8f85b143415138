#!lua flags=allow-oom
-- Adds events to the public stream, unless another relay has moved this partition's cursor. Returns that cursor.
--include _feed
local partition, expected, last_parcel, events_kept = unpack(ARGV, 1, 4)
local published = redis.call('HGET', RELAY, partition) or ''
if published ~= expected then return published end

time = math.max(time, now)
for at = 5, #ARGV, 3 do
  number = number + 1
  redis.call('XADD', STREAM, newest_id(), 'stream', ARGV[at], 'type', ARGV[at + 1], 'event', ARGV[at + 2])
end
redis.call('XTRIM', STREAM, 'MAXLEN', events_kept)
era = era or string.sub(redis.sha1hex(clock[1] .. '.' .. clock[2]), 1, 8)
redis.call('HSET', RELAY, partition, last_parcel, 'era', era, 'time', time, 'number', number)
return last_parcel
