local function receipt_for(key)
  local claim = redis.call('HGET', CLAIMS, key)
  if not claim then return false end
  local position, fingerprint = string.match(claim, '^(%d+) (.*)$')
  return {fingerprint, tonumber(position), redis.call('HGET', REPLIES, position)}
end
