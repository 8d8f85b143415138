#!lua flags=allow-oom
--include _log
--include _staging
local cursor, bodies_kept = next_cursor(), next_number()
if not is_next_to_commit(cursor) then return end
local head, index = head_at(cursor.position), index_of(cursor.position)
if not head.size then return end

local parts, name = {redis.call('LINDEX', BODIES, index)}, body_name(head.token)
if #parts[1] < head.size then
  for number = 0, head.size / CALL_BYTES do parts[number + 1] = redis.call('HGET', BLOBS, part_name(name, number)) end
  discard('blob', name)
end
for _ = 1, redis.call('RPUSH', ASIDE, table.concat(parts)) - bodies_kept do
  redis.call('LPOP', ASIDE)
end
head.size = nil
redis.call('LSET', HEADS, index, format_head(head))
redis.call('LSET', BODIES, index, '')
redis.call('HSET', LOG, 'epoch', log.epoch + 1, 'tries', 0)
discard_staged_through(log.last)
