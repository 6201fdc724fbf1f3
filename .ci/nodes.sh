# Shared by the scripts in this folder: a scratch folder and some servers, all gone when the script ends.

scratch=$(mktemp -d)
server_pids=()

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

# await_port PORT: waits until the server that was started last listens there.
await_port() {
  for _ in $(seq 1500); do
    (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null && return
    kill -0 "${server_pids[0]}" 2>/dev/null || break
    sleep 0.2
  done
  echo "The server did not start." >&2
  return 1
}

# start_node TAMIS [OPTION...]: runs that command's node on an empty folder, waits until it answers, and sets node_url.
start_node() {
  local port
  port=$(free_port)
  node_url=http://127.0.0.1:$port
  "$1" serve --data "$(mktemp -d "$scratch/data.XXXXXX")" --port "$port" "${@:2}" &
  server_pids=("$!" "${server_pids[@]}")
  await_port "$port"
}

# Runs an empty etcd, and sets etcd_url.
start_etcd() {
  local port
  port=$(free_port)
  etcd_url=http://127.0.0.1:$port
  ETCD_UNSUPPORTED_ARCH=arm64 etcd --data-dir "$(mktemp -d "$scratch/etcd.XXXXXX")" 2>"$scratch/etcd.log" \
    --listen-client-urls "$etcd_url" --advertise-client-urls "$etcd_url" \
    --listen-peer-urls "http://127.0.0.1:$((port + 10000))" &
  server_pids=("$!" "${server_pids[@]}")
  await_port "$port"
}

# Stops the server that was started last, and fails unless it stops cleanly.
stop_node() {
  local pid=${server_pids[0]}
  server_pids=("${server_pids[@]:1}")
  kill "$pid" && wait "$pid"
}

clean_up() {
  while ((${#server_pids[@]})); do stop_node || true; done
  rm -rf "$scratch"
}
trap clean_up EXIT
