#!lua flags=allow-oom
--include _feed
--include _once
local EVENTS, RELAY, ANNOUNCED = unpack(KEYS)
local name, events_kept = unpack(ARGV, 1, 2)
if is_new(ANNOUNCED, name) then publish(open_feed(EVENTS, RELAY), ARGV, 3, '', events_kept) end
