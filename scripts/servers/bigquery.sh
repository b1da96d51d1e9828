# The BigQuery emulator.

start_bigquery() {
  local port
  port=$(free_port)
  "$root/scripts/bigquery/install" >/dev/null
  "$root/scripts/bigquery/emulator" "$port" >"$scratch/emulator.log" 2>&1 &
  wait_for "$port" $! "$scratch/emulator.log"
  export MERGELINE_TEST_BIGQUERY="bigquery://test-project/tests?endpoint=http://127.0.0.1:$port"
}
