#!lua name=seen
-- A library of Redis Functions. Load it with: redis-cli -x FUNCTION LOAD < functions.lua

-- FCALL mark 1 key item...: adds the items, and replies with the number of new ones.
redis.register_function('mark', function(keys, items)
  local new = 0
  for _, answer in ipairs(redis.call('BF.MADD', keys[1], unpack(items))) do
    if type(answer) == 'table' then
      return answer -- The filter is full or out of memory.
    end
    new = new + answer
  end
  return new
end)

-- FCALL_RO unseen 1 key item...: replies with the items that were not added. It also runs on a replica.
redis.register_function{
  function_name = 'unseen',
  flags = { 'no-writes' },
  callback = function(keys, items)
    local unseen = {}
    for index, answer in ipairs(redis.call('BF.MEXISTS', keys[1], unpack(items))) do
      if answer == 0 then
        unseen[#unseen + 1] = items[index]
      end
    end
    return unseen
  end,
}
