#!lua flags=no-writes
-- Returns the fields of a Chunk: see feed.py.
--include _feed
local after, count, wanted = unpack(ARGV)
local matches, reached = {}, newest_id()
for _, entry in ipairs(redis.call('XRANGE', STREAM, '(' .. after, '+', 'COUNT', count)) do
  local _, stream, _, kind, _, body = unpack(entry[2])
  reached = entry[1]
  if not wanted or stream == wanted then matches[#matches + 1] = {reached, stream, kind, body} end
end
return {era or '0', now, newest_id(), redis.call('XLEN', STREAM), matches, reached}
