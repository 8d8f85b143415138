#!lua flags=allow-oom
-- Returns the stored format version, after stamping an empty store.
redis.call('SETNX', KEYS[1], ARGV[1])
return redis.call('GET', KEYS[1])
