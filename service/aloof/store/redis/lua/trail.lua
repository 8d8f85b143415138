#!lua flags=no-writes
-- Returns the fields of a Trail: see base.py.
--include _log
--include _trail
local DELETED = KEYS[17]
return {log.last, trail_through(log.last), tonumber(redis.call('ZSCORE', DELETED, log.name)) or 0}
