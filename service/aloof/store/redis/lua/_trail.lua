-- The marks of the newest entries up to a position. Those of trimmed entries are kept in a field of their own.
local function trail_through(position)
  local marks = {redis.call('HGET', LOG, 'trail') or ''}
  if position > log.base then
    local from = math.max(log.base, position - TRAIL_ENTRIES) + 1
    for at, head in ipairs(redis.call('LRANGE', HEADS, index_of(from), index_of(position))) do
      marks[at + 1] = string.sub(head, 1, MARK_DIGITS)
    end
  end
  return string.sub(table.concat(marks), -TRAIL_ENTRIES * MARK_DIGITS)
end
