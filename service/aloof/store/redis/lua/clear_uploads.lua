#!lua flags=allow-oom
-- Removes the parts that senders left behind long ago.
--include _log
--include _staging
--include _uploads
discard_staged_through(0)
unlist_unless_uploading()
