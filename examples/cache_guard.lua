-- Keeps lookups of ids that do not exist away from the cache and the database.
--   redis-cli --eval cache_guard.lua ids user:42 , 42
-- Replies "unknown" (the id does not exist), "hit" and the value, or "miss" (ask the database).
--
-- Build the filter with `bloomline rebuild`. Add each new id with BF.INSERT ids NOCREATE ITEMS <id>,
-- so that a lost filter is not replaced by a nearly empty one.
local filter, cache_key, id = KEYS[1], KEYS[2], ARGV[1]

-- A missing filter calls every id absent, so it must not be believed.
if redis.call('BF.EXISTS', filter, id) == 0 and redis.call('EXISTS', filter) == 1 then
  return { 'unknown' }
end
local value = redis.call('GET', cache_key)
return value and { 'hit', value } or { 'miss' }
