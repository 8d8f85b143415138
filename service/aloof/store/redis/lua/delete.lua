#!lua flags=allow-oom
--include _log
--include _staging
discard_staged_through(log.last)
redis.call('HDEL', SUMMARIES, log.name)
redis.call('ZREM', DUE, log.name)
redis.call('SREM', UNFINISHED, log.name)
return redis.call('UNLINK', LOG, HEADS, BODIES, BLOBS, CLAIMS, CLAIM_ORDER, REPLIES, REPLY_ORDER, ASIDE, NOTES)
