-- Adds one item, then looks up that item and another.
--   redis-cli --eval add_and_check.lua bloom , redis nonxist      -> 1, 1, 0
local filter, item, other = KEYS[1], ARGV[1], ARGV[2]
return {
  redis.call('BF.ADD', filter, item),
  redis.call('BF.EXISTS', filter, item),
  redis.call('BF.EXISTS', filter, other),
}
