-- For wrk, with one connection in each thread, so that a response can be checked against its own request.
-- Its argument is a file of lines: a request's body, a tab, and how the right response begins.
local threads = {}

function setup(thread)
   thread:set("number", #threads)
   table.insert(threads, thread)
end

function init(arguments)
   requests, beginnings, wrong = {}, {}, 0
   for line in io.lines(arguments[1]) do
      local body, beginning = line:match("(.-)\t(.*)")
      table.insert(requests, wrk.format("POST", "/predict", { ["Content-Type"] = "application/json" }, body))
      table.insert(beginnings, beginning)
   end
   place = number * math.floor(#requests / 32)
end

function request()
   place = place % #requests + 1
   return requests[place]
end

function response(status, headers, body)
   if body:sub(1, #beginnings[place]) ~= beginnings[place] then wrong = wrong + 1 end
end

function done(summary, latency)
   local wrong, errors = 0, summary.errors
   for _, thread in ipairs(threads) do wrong = wrong + thread:get("wrong") end
   print(string.format(
      '{"requests": %d, "seconds": %f, "errors": %d, "wrong": %d, "median_ms": %f, "p99_ms": %f}',
      summary.requests, summary.duration / 1e6,
      errors.connect + errors.read + errors.write + errors.status + errors.timeout, wrong,
      latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
