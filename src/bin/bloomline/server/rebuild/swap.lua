-- Applies the last recorded writes to new filters, and puts them in the old ones' places, in one step.
-- KEYS: each key, followed by its temporary key.
-- ARGV: the family, the token, the most bytes to apply, the expiry for a key that is missing, and each key's cursor.
-- Returns 0, and changes nothing, if more than that many bytes wait.
local family, token, room, usual_expiry = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local function record(shard, ...) return redis.call(family .. '.RECORD', KEYS[2 * shard - 1], token, ...) end

local first_pages = {}
for shard = 1, #KEYS / 2 do
    if redis.call('EXISTS', KEYS[2 * shard]) == 0 then
        return redis.error_reply('ERR the temporary key was deleted or evicted')
    end
    first_pages[shard] = record(shard, 'READ', ARGV[4 + shard])
    room = room - first_pages[shard][2] - #first_pages[shard][3]
    if room < 0 then return 0 end
end

-- All that can fail comes before the first rename.
for shard, reply in ipairs(first_pages) do
    while #reply[3] > 0 do
        apply(family, KEYS[2 * shard], reply[3])
        reply = record(shard, 'READ', reply[1])
    end
end

for shard = 1, #KEYS / 2 do
    local key, temporary = KEYS[2 * shard - 1], KEYS[2 * shard]
    local expiry = redis.call('PTTL', key)
    if expiry == -2 then expiry = usual_expiry end
    -- RENAME alone would free the old filter while other clients wait.
    redis.call('UNLINK', key)
    redis.call('RENAME', temporary, key)
    if expiry < 0 then
        redis.call('PERSIST', key)
    else
        redis.call('PEXPIRE', key, string.format('%d', math.max(expiry, 1)))
    end
    record(shard, 'STOP')
end
return 1
