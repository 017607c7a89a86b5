-- wrk -t1 -s wrk.lua URL -- FILE CONTENT_TYPE; ends by printing right answers a second, and wrong ones.
local worker
right, wrong = 0, 0

function setup(thread) worker = thread end

function init(arguments)
  wrk.method = "POST"
  wrk.body = io.open(arguments[1], "rb"):read("*a")
  wrk.headers["Content-Type"] = arguments[2]
end

function response(status, _, body)
  if status == 200 and body:find('"label": ?"cat"') then right = right + 1 else wrong = wrong + 1 end
end

function done(summary)
  print(worker:get("right") * 1e6 / summary.duration, worker:get("wrong"))
end
