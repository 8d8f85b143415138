-- As many of the entries after a position as suit one call.
local function page_after(position)
  local rows = {}
  if position < log.last then
    local from, heads, bytes = index_of(position + 1), {}, 0
    for _, text in ipairs(redis.call('LRANGE', HEADS, from, math.min(from + CALL_ITEMS - 1, -1))) do
      if bytes >= CALL_BYTES then break end
      heads[#heads + 1] = parse_head(text)
      bytes = bytes + (heads[#heads].size or 0)
    end
    for at, body in ipairs(redis.call('LRANGE', BODIES, from, from + #heads - 1)) do
      local head = heads[at]
      rows[at] = {head.chain, head.size ~= nil and (#body < head.size and {body_name(head.token)} or body)}
    end
  end
  return {log.last, log.committed, log.epoch, rows}
end
