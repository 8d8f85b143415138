-- The public stream and its state. An event's id is its mark: see feed.py.
local STREAM, RELAY = unpack(KEYS)
local stored, clock = redis.call('HMGET', RELAY, 'era', 'time', 'number'), redis.call('TIME')
local era, time, number = stored[1], tonumber(stored[2]) or 0, tonumber(stored[3]) or 0
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function newest_id() return string.format('%.0f-%.0f', time, number) end
