#!lua flags=allow-oom
-- Removes a large body that was uploaded, unless it has been appended.
--include _log
--include _staging
--include _uploads
local name = next_word()
for number = 0, next_number() / CALL_BYTES do
  local part = part_name(name, number)
  if redis.call('HEXISTS', STAGED, label_of('blob', part)) == 1 then discard('blob', part) end
end
unlist_unless_uploading()
