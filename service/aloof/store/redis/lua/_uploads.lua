-- UPLOADS names the logs that may have uploaded parts which are not yet appended.
local UPLOADS = KEYS[17]

local function unlist_unless_uploading()
  local prefix = label_of('blob', body_name(''))
  for _, label in ipairs(redis.call('HKEYS', STAGED)) do
    if string.sub(label, 1, #prefix) == prefix then return end
  end
  redis.call('SREM', UPLOADS, log.name)
end
