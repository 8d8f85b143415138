#!lua flags=no-writes
-- Returns the fields of a Chunk: see feed.py.
--include _feed
local feed = open_feed(unpack(KEYS))
local after, count, wanted = unpack(ARGV)
local matches, reached = {}, newest_id(feed)
for _, entry in ipairs(redis.call('XRANGE', feed.stream, '(' .. after, '+', 'COUNT', count)) do
  local _, stream, _, kind, _, body = unpack(entry[2])
  reached = entry[1]
  if not wanted or stream == wanted then matches[#matches + 1] = {reached, stream, kind, body} end
end
return {feed.era or '0', now, newest_id(feed), redis.call('XLEN', feed.stream), matches, reached}
