-- Each request claims an address in another subnet, made in advance so that wrk stays cheap.
local requests = {}
local turn = 0

function init()
  for i = 0, 19999 do
    local address = string.format("2001:db8:%x::1", i)
    if i % 4 > 0 then address = string.format("11.%d.%d.7", math.floor(i / 256), i % 256) end
    requests[i] = wrk.format(nil, nil, { ["X-Forwarded-For"] = address })
  end
end

function request()
  turn = (turn + 1) % 20000
  return requests[turn]
end
