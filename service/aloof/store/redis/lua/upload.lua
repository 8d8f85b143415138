#!lua
-- Stores a part of a large body ahead of its append. Should its sender die, a much later commit or sweep removes it.
--include _log
--include _staging
--include _uploads
local PATIENCE_ENTRIES = 10000
stage(log.last + PATIENCE_ENTRIES, 'blob', next_word(), next_word(), redis.call('TIME')[1])
redis.call('SADD', UPLOADS, log.name)
