#!lua flags=allow-oom
--include _log
--include _staging
local DELETED, DAY = KEYS[17], 86400 * 1000
if log.last > 0 then -- So that no other process takes this for a loss. None holds a log unread for a day.
  local now, before = redis.call('TIME')[1] * 1000, redis.call('ZSCORE', DELETED, log.name) or 0
  redis.call('ZREMRANGEBYSCORE', DELETED, 0, now - DAY)
  redis.call('ZADD', DELETED, math.max(now, before + 1), log.name)
end
discard_staged_through(log.last)
redis.call('HDEL', SUMMARIES, log.name)
redis.call('ZREM', DUE, log.name)
redis.call('SREM', UNFINISHED, log.name)
redis.call('UNLINK', STAGED, BLOBS) -- Uploads may be all there is.
return redis.call('UNLINK', LOG, HEADS, BODIES, CLAIMS, CLAIM_ORDER, REPLIES, REPLY_ORDER, ASIDE, NOTES)
