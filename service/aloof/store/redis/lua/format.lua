#!lua flags=allow-oom
-- Returns the stored format version, after stamping an empty store. As a script that may write, it is also refused by
-- a replica and by a server that cannot persist, which is how a check notices them.
redis.call('SETNX', KEYS[1], ARGV[1])
return redis.call('GET', KEYS[1])
