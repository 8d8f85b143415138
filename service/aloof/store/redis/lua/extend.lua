#!lua
-- Adds to a list, or to a stream of events, if it has the given length, so a repeat adds nothing. Returns its length.
local KEY, is_list, expected = KEYS[1], ARGV[1] == 'list', tonumber(ARGV[2])
local function length() return redis.call(is_list and 'LLEN' or 'XLEN', KEY) end
if length() ~= expected then return length() end
if is_list then return redis.call('RPUSH', KEY, unpack(ARGV, 3)) end
for at = 3, #ARGV, 4 do
  redis.call('XADD', KEY, ARGV[at], 'stream', ARGV[at + 1], 'type', ARGV[at + 2], 'event', ARGV[at + 3])
end
return length()
