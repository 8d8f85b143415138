#!lua flags=no-writes
-- Returns the first of the blobs asked for, as many as suit one call.
--include _log
--include _staging
local blobs, bytes = {}, 0
for name in next_word do
  local blob = redis.call('HEXISTS', STAGED, label_of('blob', name)) == 0 and redis.call('HGET', BLOBS, name)
  blobs[#blobs + 1] = blob
  bytes = bytes + (blob and #blob or 0)
  if bytes >= CALL_BYTES then break end
end
return blobs
