#!lua flags=allow-oom
-- Adds the events of parcels that are not yet published to the public streams, and returns nil. If the partition's
-- cursor is not the one expected, it returns that cursor instead. Each parcel is a name, a count, and so many events.
--include _feed
--include _once
local EVENTS, RELAY, INCIDENTS, INCIDENTS_STATE, PUBLISHED = unpack(KEYS)
local partition, expected, events_kept, incident_types, incidents_kept = unpack(ARGV, 1, 5)
local cursor = redis.call('HGET', RELAY, partition) or ''
if cursor ~= expected then return cursor end

local words, at = {}, 6
while at <= #ARGV do
  local last = at + 1 + 3 * ARGV[at + 1]
  cursor = ARGV[at]
  if is_new(PUBLISHED, cursor) then
    for word = at + 2, last do words[#words + 1] = ARGV[word] end
  end
  at = last + 1
end
publish(open_feed(EVENTS, RELAY), words, 1, '', events_kept)
publish(open_feed(INCIDENTS, INCIDENTS_STATE), words, 1, incident_types, incidents_kept)
redis.call('HSET', RELAY, partition, cursor)
return false
