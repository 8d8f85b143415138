#!lua flags=allow-oom
-- Stores part of a large commit ahead of it. Returns the watermark, so that a loser can stop sending.
--include _log
--include _staging
local last, first = next_cursor(), next_number()
if not may_commit(first, last) then return false end
stage_pieces()
return log.committed
