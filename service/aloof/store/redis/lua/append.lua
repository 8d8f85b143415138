#!lua
-- Without allow-oom, like upload.lua: a full Redis refuses it before it runs, and goes on finishing what it has.
-- Returns the page as it was before, the entry's position, another request's receipt, and the new entry's cursor.
--include _log
--include _page
--include _receipt
local after, token, revises, body = next_cursor(), next_word(), next_word() == '1', next_word()
local key, fingerprint, keys_kept, size = next_word(), next_word(), next_number(), next_number()
local only_next = next_word() == '1'
if not holds(after) then return false end

local page, revised = page_after(after.position), false
if after.position < log.last then
  for offset, text in ipairs(redis.call('LRANGE', HEADS, index_of(after.position + 1), -1)) do
    local head = parse_head(text)
    if head.token == token then return {page, after.position + offset, false, false} end
    revised = revised or head.revises or only_next
  end
end
local receipt = key ~= '' and receipt_for(key)
if receipt or revised then return {page, false, receipt, false} end

local position = log.last + 1
if #body < size then
--include _staging
  local name, parts = body_name(token), math.floor(size / CALL_BYTES)
  for number = 0, parts do -- Redis may have lost some with its tail.
    if redis.call('HEXISTS', BLOBS, part_name(name, number)) == 0 then return false end
  end
  for number = 0, parts do unstage('blob', part_name(name, number)) end
  redis.call('HSET', LOG, 'large', (redis.call('HGET', LOG, 'large') or '') .. position .. ' ' .. token .. ' ')
end
local previous = after.position == log.last and after.chain or chain_at(log.last)
local chain = string.sub(redis.sha1hex(previous .. token), 1, 16)
redis.call('RPUSH', HEADS, format_head({chain = chain, token = token, revises = revises, size = size}))
redis.call('RPUSH', BODIES, body)
redis.call('HSET', LOG, 'last', position)
redis.call('SADD', UNFINISHED, log.name)
if key ~= '' then
  redis.call('HSET', CLAIMS, key, position .. ' ' .. fingerprint)
  for _ = 1, redis.call('RPUSH', CLAIM_ORDER, key) - keys_kept do
    redis.call('HDEL', CLAIMS, redis.call('LPOP', CLAIM_ORDER))
  end
end
return {page, position, false, {chain, log.epoch}}
