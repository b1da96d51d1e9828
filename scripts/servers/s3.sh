# SeaweedFS, as an S3 server. It checks signatures, and lets no one in without the keys.

start_s3() {
  local program=$tools/seaweedfs/bin/weed data=$scratch/s3 port part ports=()
  if [[ ! -x $program ]] && ! program=$(command -v weed); then
    has micromamba || { echo "install SeaweedFS, or micromamba, and try again" >&2; exit 1; }
    conda_install seaweedfs seaweedfs
    program=$tools/seaweedfs/bin/weed
  fi
  mkdir "$data"
  cat >"$scratch/s3.json" <<JSON
{"identities": [{"name": "tester", "actions": ["Admin", "Read", "List", "Write"],
  "credentials": [{"accessKey": "test-key", "secretKey": "test-secret"}]}]}
JSON
  port=$(free_port)
  for part in {master,volume,filer}.port{,.grpc} s3.port.grpc; do ports+=("-$part=$(free_port)"); done
  "$program" -logtostderr server -dir="$data" -ip=127.0.0.1 -ip.bind=127.0.0.1 "${ports[@]}" -master.telemetry=false \
    -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=100 -volume.preStopSeconds=0 \
    -filer -filer.localSocket="$scratch/filer.sock" -s3 -s3.localSocket="$scratch/s3.sock" \
    -s3.port="$port" -s3.port.iceberg=0 -s3.config="$scratch/s3.json" >"$scratch/s3.log" 2>&1 &
  wait_for "$port" $! "$scratch/s3.log"
  export MERGELINE_TEST_S3="http://127.0.0.1:$port"
}
