#!lua flags=no-writes
--include _log
--include _page
return {log.checkpoint, chain_at(log.checkpoint), log.epoch, redis.call('HGET', LOG, 'state'), page_after(log.checkpoint)}
