-- wrk -t1 -s wrk.lua URL -- FOLDER COUNT FIRST; ends by printing right answers a second, and wrong ones.
-- FOLDER holds whole requests, named from 1 to COUNT. They are sent in turn, from FIRST on.
local worker, requests, sent = nil, {}, 0
right, wrong = 0, 0

function setup(thread) worker = thread end

function init(arguments)
  for number = 1, tonumber(arguments[2]) do
    local file = io.open(arguments[1] .. "/" .. number, "rb")
    requests[number] = file:read("*a")
    file:close()
  end
  sent = tonumber(arguments[3])
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function response(status, _, body)
  local is_cat = body:find('"label": ?"cat"') or body:find('"best_guess":"cat"') or body:find('"data":%["cat"')
  if status == 200 and is_cat then right = right + 1 else wrong = wrong + 1 end
end

function done(summary)
  print(worker:get("right") * 1e6 / summary.duration, worker:get("wrong"))
end
