#!lua flags=no-writes
-- Returns names and contents in turn: of the notes asked for, or of all if the first word is 1.
--include _log
if log.committed == 0 then return false end
if next_word() == '1' then return redis.call('HGETALL', NOTES) end
local found = {}
for name in next_word do
  local content = redis.call('HGET', NOTES, name)
  if content then
    found[#found + 1] = name
    found[#found + 1] = content
  end
end
return found
