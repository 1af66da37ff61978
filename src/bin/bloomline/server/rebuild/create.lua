-- Creates the temporary key KEYS[1] and gives it its lease, in one step.
-- ARGV: the lease in milliseconds, a command, and that command's arguments after its key.
local key, lease = KEYS[1], ARGV[1]
if redis.call('EXISTS', key) == 0 then
    local reply = redis.pcall(ARGV[2], key, unpack(ARGV, 3))
    if reply.err then return reply end
end
redis.call('PEXPIRE', key, lease)
-- The swap needs these two. A user who may not run them finds out now, and not halfway through it.
redis.call('RENAME', key, key)
redis.call('PERSIST', key)
return redis.call('PEXPIRE', key, lease)
