#!lua flags=allow-oom
--include _log
return is_next_to_commit(next_cursor()) and redis.call('HINCRBY', LOG, 'pulses', next_word())
