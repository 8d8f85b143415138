#!lua flags=no-writes
--include _log
--include _page
local after = next_cursor()
return holds(after) and page_after(after.position)
