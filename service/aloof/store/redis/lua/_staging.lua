-- Blobs and parcels go straight to their final place, so that a commit copies nothing. Until then STAGED lists each,
-- with the position that it is for: it is hidden from readers, and removed if the watermark passes without it.
-- Beside that is its stamp: a checksum, or for a part of an uploaded body the time when it came.
local HOMES = {blob = BLOBS, parcel = PARCELS}
local UPLOAD_SECONDS = 3600

local function label_of(kind, name) return kind .. ' ' .. name end

local function parse_staged(text)
  local position, stamp = string.match(text or '', '^(%d+) (%d+)$')
  return tonumber(position), stamp
end

local function stage(position, kind, name, content, stamp)
  local staged_for = parse_staged(redis.call('HGET', STAGED, label_of(kind, name)))
  local live = not staged_for and redis.call('HEXISTS', HOMES[kind], name) == 1
  if position > log.committed and not live then
    redis.call('HSET', HOMES[kind], name, content)
    redis.call('HSET', STAGED, label_of(kind, name), math.max(position, staged_for or 0) .. ' ' .. stamp)
  end
end

local function stage_pieces()
  for _ = 1, next_number() do stage(next_number(), next_word(), next_word(), next_word(), next_word()) end
end

local function unstage(kind, name) redis.call('HDEL', STAGED, label_of(kind, name)) end

local function discard(kind, name)
  local number = 0
  unstage(kind, name)
  while redis.call('HDEL', HOMES[kind], part_name(name, number)) == 1 do
    if number > 0 then unstage(kind, part_name(name, number)) end
    number = number + 1
  end
end

local function discard_staged_through(position)
  local staged = redis.call('HGETALL', STAGED)
  for at = 1, #staged, 2 do
    local kind, name = string.match(staged[at], '^(%a+) (.*)$')
    local staged_for, stamp = parse_staged(staged[at + 1])
    local is_stale = string.sub(name, 1, 1) == body_name('') and redis.call('TIME')[1] - stamp > UPLOAD_SECONDS
    if staged_for <= position or is_stale then discard(kind, name) end
  end
end

local function may_commit(first, last) return first <= log.committed + 1 and holds(last) end
