-- Whether a name is new to a sorted set, which remembers the newest so many.
local function is_new(names, name)
  if redis.call('ZSCORE', names, name) then return false end
  local newest = redis.call('ZRANGE', names, -1, -1, 'WITHSCORES')[2] or 0
  redis.call('ZADD', names, newest + 1, name)
  redis.call('ZREMRANGEBYRANK', names, 0, -REMEMBERED_NAMES - 1)
  return true
end
