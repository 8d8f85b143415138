#!lua
-- Stores a part of a large body ahead of its append. Should its sender die, it goes once the log has moved on.
--include _log
--include _staging
local PATIENCE_ENTRIES = 10000
stage(log.last + PATIENCE_ENTRIES, 'blob', next_word(), next_word())
