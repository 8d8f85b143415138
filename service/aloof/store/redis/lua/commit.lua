#!lua flags=allow-oom
-- Applies the outcomes that lie past the watermark, and returns how many. pieces.py lays out the arguments.
--include _log
--include _staging
--include _trail
local last, first = next_cursor(), next_number()
if not may_commit(first, last) then return false end
if last.position <= log.committed then return 0 end
stage_pieces()
local summary, replies_kept, reply_bytes_kept, state = next_word(), next_number(), next_number(), next_word()

local function next_list()
  local words = {}
  for at = 1, next_number() do words[at] = next_word() end
  return words
end

local parcels, blob_stays, checksums, replies = {}, {}, {}, {}
local base, checkpoint = log.base, log.checkpoint
for position = first, last.position do
  local has_checkpoint, reply_size, reply = next_word() == '1', next_number(), next_word()
  local own_parcels, put, drop = next_list(), next_list(), next_list()
  if position > log.committed then
    if has_checkpoint then base, checkpoint = checkpoint, position end
    if reply_size >= 0 then replies[#replies + 1] = {position = position, size = reply_size, body = reply} end
    for _, name in ipairs(own_parcels) do parcels[#parcels + 1] = name end
    for at = 1, #put, 2 do blob_stays[put[at]], checksums[put[at]] = true, put[at + 1] end
    for _, name in ipairs(drop) do blob_stays[name] = false end
  end
end

local due, noted, unnoted = next_word(), next_list(), next_list()

-- Redis may have lost staged pieces with its tail. There is no rollback, so look before anything takes effect.
for _, name in ipairs(parcels) do
  if redis.call('HEXISTS', PARCELS, name) == 0 then return false end
end
for name, stays in pairs(blob_stays) do
  if stays and redis.call('HEXISTS', BLOBS, name) == 0 then return false end
  -- Another process may have begun to write the same blob in other bytes. A mixture of their parts is no blob.
  local _, staged = parse_staged(redis.call('HGET', STAGED, label_of('blob', name)))
  if stays and staged and staged ~= checksums[name] then return false end
end

for _, name in ipairs(parcels) do
  unstage('parcel', name)
  redis.call('RPUSH', OUTBOX, name)
end
for name, stays in pairs(blob_stays) do
  if stays then unstage('blob', name) else discard('blob', name) end
end
discard_staged_through(last.position)

if #replies > 0 then
  local count, bytes = 0, tonumber(redis.call('HGET', LOG, 'reply_bytes')) or 0
  for _, reply in ipairs(replies) do
    redis.call('HSET', REPLIES, reply.position, reply.body)
    count, bytes = redis.call('RPUSH', REPLY_ORDER, reply.position .. ' ' .. reply.size), bytes + reply.size
  end
  while count > replies_kept or bytes - replies[#replies].size > reply_bytes_kept do
    local position, size = string.match(redis.call('LPOP', REPLY_ORDER), '(%d+) (%d+)')
    redis.call('HDEL', REPLIES, position)
    count, bytes = count - 1, bytes - tonumber(size)
  end
  redis.call('HSET', LOG, 'reply_bytes', bytes)
end

for at = 1, #noted, 2 do redis.call('HSET', NOTES, noted[at], noted[at + 1]) end
for _, name in ipairs(unnoted) do redis.call('HDEL', NOTES, name) end
if due == '' then redis.call('ZREM', DUE, log.name) else redis.call('ZADD', DUE, due, log.name) end

if checkpoint > log.checkpoint then
  redis.call('HSET', LOG, 'trail', trail_through(base))
  redis.call('HSET', LOG, 'checkpoint', checkpoint, 'state', state, 'base', base, 'base_chain', chain_at(base))
  local large = string.gsub(redis.call('HGET', LOG, 'large') or '', '(%d+) (%x+) ', function(position, token)
    if tonumber(position) > base then return nil end
    discard('blob', body_name(token))
    return ''
  end)
  redis.call('HSET', LOG, 'large', large)
  redis.call('LTRIM', HEADS, index_of(base + 1), -1)
  redis.call('LTRIM', BODIES, index_of(base + 1), -1)
end
redis.call('HSET', LOG, 'committed', last.position, 'tries', 0)
redis.call('HSET', SUMMARIES, log.name, summary)
if last.position == log.last then redis.call('SREM', UNFINISHED, log.name) end
return last.position - log.committed
