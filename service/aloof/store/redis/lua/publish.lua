#!lua flags=allow-oom
-- Adds events to the public streams, unless another relay has moved this partition's cursor. Returns that cursor.
--include _feed
local EVENTS, RELAY, INCIDENTS, INCIDENTS_STATE = unpack(KEYS)
local partition, expected, last_parcel, events_kept, incident_types, incidents_kept = unpack(ARGV, 1, 6)
local published = redis.call('HGET', RELAY, partition) or ''
if published ~= expected then return published end

publish(open_feed(EVENTS, RELAY), 7, '', events_kept)
publish(open_feed(INCIDENTS, INCIDENTS_STATE), 7, incident_types, incidents_kept)
redis.call('HSET', RELAY, partition, last_parcel)
return last_parcel
