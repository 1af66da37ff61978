-- Replies with the URLs that were not handed out in the last ARGV[1] seconds, and marks them.
--   redis-cli --eval crawler.lua crawled , 86400 https://example.com/a https://example.com/b
local filter, seconds = KEYS[1], ARGV[1]
-- BF.INSERT ignores its options if the filter exists, so a changed number of seconds would have no effect.
if redis.call('EXISTS', filter) == 1 then
  local window = redis.call('BF.INFO', filter, 'WINDOW')[1]
  if window ~= tonumber(seconds) then
    local has = window and ('a window of %d seconds, not %s'):format(window, seconds) or 'no window'
    return redis.error_reply(('ERR %s has %s; use another key'):format(filter, has))
  end
end
local due = {}
for index = 2, #ARGV do
  local url = ARGV[index]
  -- Adding renews an item. Without this check, a URL that is met often would never be due again.
  if redis.call('BF.EXISTS', filter, url) == 0 then
    redis.call('BF.INSERT', filter, 'CAPACITY', 1000000, 'ERROR', 0.0001, 'WINDOW', seconds, 'ITEMS', url)
    due[#due + 1] = url
  end
end
return due
