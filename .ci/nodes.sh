# Shared by the scripts in this folder: a scratch folder and one node at a time, both gone when the script ends.

scratch=$(mktemp -d)
node_pid=

# A free port. The one 10,000 above it, which OpenSearch takes as well, is free too.
free_port() {
  python3 - <<'PYTHON'
import random, socket

for port in random.sample(range(10_000, 20_000), 100):
    try:
        with socket.create_server(("127.0.0.1", port)), socket.create_server(("127.0.0.1", port + 10_000)):
            print(port)
            break
    except OSError:
        continue
PYTHON
}

# start_node TAMIS: runs that command's node on an empty folder, waits until it answers, and sets node_url.
start_node() {
  local port
  port=$(free_port)
  node_url=http://127.0.0.1:$port
  "$1" serve --data "$(mktemp -d "$scratch/data.XXXXXX")" --port "$port" &
  node_pid=$!
  for _ in $(seq 1500); do
    (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null && return
    kill -0 "$node_pid" 2>/dev/null || break
    sleep 0.2
  done
  echo "The node did not start." >&2
  return 1
}

# Fails unless the node stops cleanly.
stop_node() {
  local pid=$node_pid
  node_pid=
  kill "$pid" && wait "$pid"
}

clean_up() {
  [[ -z $node_pid ]] || stop_node || true
  rm -rf "$scratch"
}
trap clean_up EXIT
