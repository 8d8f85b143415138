#!lua flags=no-writes
-- All of a log that changes in place, at one instant, and the names of the parts that do not. Nil if there is no log.
--include _log
--include _staging
if log.last == 0 then return false end
local blobs = {}
for _, name in ipairs(redis.call('HKEYS', BLOBS)) do
  if redis.call('HEXISTS', STAGED, label_of('blob', name)) == 0 then blobs[#blobs + 1] = name end
end
local tries, pulses, state = unpack(redis.call('HMGET', LOG, 'tries', 'pulses', 'state'))
return {
  {log.base, log.last, log.committed, log.epoch, log.checkpoint, tonumber(tries) or 0, tonumber(pulses) or 0},
  log.base_chain, redis.call('HGET', SUMMARIES, log.name), redis.call('ZSCORE', DUE, log.name), state,
  redis.call('LRANGE', HEADS, 0, -1), redis.call('HGETALL', NOTES), blobs,
}
