#!lua flags=allow-oom
--include _log
if not is_next_to_commit(next_cursor()) then return 0 end
local token, counted = next_word(), redis.call('HMGET', LOG, 'tries', 'triers')
local triers, number = counted[1] ~= '0' and counted[2] or '', 1 -- A commit resets only the count.
for trier in string.gmatch(triers, '%S+') do
  if trier == token then return number end
  number = number + 1
end
redis.call('HSET', LOG, 'tries', number, 'triers', triers .. ' ' .. token)
return number
