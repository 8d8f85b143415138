-- The start of every script about one log: its keys, its state, and its arguments, of which the first is its name.
local LOG, HEADS, BODIES, BLOBS, STAGED, CLAIMS, CLAIM_ORDER, REPLIES, REPLY_ORDER, ASIDE, NOTES,
  SUMMARIES, UNFINISHED, OUTBOX, PARCELS, DUE = unpack(KEYS)

local consumed = 0
local function next_word()
  consumed = consumed + 1
  return ARGV[consumed]
end
local function next_number() return tonumber(next_word()) end
local function next_cursor()
  local position, chain, epoch = next_number(), next_word(), next_number()
  return {position = position, chain = chain, epoch = epoch}
end

local stored = redis.call('HMGET', LOG, 'base', 'base_chain', 'last', 'committed', 'epoch', 'checkpoint')
local log = {
  name = next_word(),
  base = tonumber(stored[1]) or 0, -- Entries through this position are trimmed.
  base_chain = stored[2] or '',
  last = tonumber(stored[3]) or 0,
  committed = tonumber(stored[4]) or 0,
  epoch = tonumber(stored[5]) or 0,
  checkpoint = tonumber(stored[6]) or 0,
}

-- HEADS and BODIES run in step. Heads are small, so they can be searched without touching a body.
local function format_head(head)
  return table.concat({head.chain, head.token, head.revises and 1 or 0, head.size or 'aside'}, ' ')
end
local function parse_head(text)
  local chain, token, revises, size = string.match(text, '^(%x+) (.*) (%d) (%w+)$')
  return {chain = chain, token = token, revises = revises == '1', size = tonumber(size)}
end

-- See parts.py. The place of a large body in BODIES is empty.
local function part_name(name, number) return number == 0 and name or name .. '\n' .. number end
local function body_name(token) return '\n' .. token end

local function index_of(position) return position - log.last - 1 end
local function head_at(position) return parse_head(redis.call('LINDEX', HEADS, index_of(position))) end
local function chain_at(position) return position == log.base and log.base_chain or head_at(position).chain end

local function holds(cursor)
  return cursor.position >= log.base and cursor.position <= log.last
    and (cursor.epoch == log.epoch or cursor.position == 0)
    and chain_at(cursor.position) == cursor.chain
end

local function is_next_to_commit(cursor) return cursor.position == log.committed + 1 and holds(cursor) end
