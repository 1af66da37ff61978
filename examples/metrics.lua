-- Gives the numbers of INFO bf to redis_exporter, which shows them as redis_script_values.
--   redis_exporter -script metrics.lua
local fields = {}
for name, value in redis.call('INFO', 'bf'):gmatch('(bf_[%w_]+):(%d+)') do
  fields[#fields + 1] = name
  fields[#fields + 1] = value
end
return fields
