-- Applies a page of recorded writes to a filter, in their order. base/record.rs has the page's format.
local function apply(family, key, page)
    local function send(op, items)
        local answers = {}
        if op ~= 'd' then
            local command = family .. (family == 'CF' and op == 'n' and '.INSERTNX' or '.INSERT')
            answers = redis.call(command, key, 'NOCREATE', 'ITEMS', unpack(items))
        elseif family == 'CF' then
            redis.call('CF.MDEL', key, unpack(items))
        end
        for _, answer in ipairs(answers) do
            if type(answer) == 'table' then error(answer.err, 0) end
            if answer == -1 then error('the new filter is full', 0) end
        end
    end

    local at, items, count, last = 1, {}, 0, nil
    while at <= #page do
        local op, item
        op, item, at = struct.unpack('<c1I4c0', page, at)
        if op == 's' then op = 'd' end
        -- A filter that cannot delete has only one way to add.
        if family == 'BF' and op == 'n' then op = 'a' end
        if count > 0 and (op ~= last or count == 1000) then
            send(last, items)
            items, count = {}, 0
        end
        count, last = count + 1, op
        items[count] = item
    end
    if count > 0 then send(last, items) end
end
