# PgBouncer, in front of that PostgreSQL.

pgbouncer_program() { PATH=$PATH:/usr/sbin:$tools/pgbouncer/bin command -v pgbouncer; }

# It takes turns among its connections, so that no client gets the same one twice by luck.
start_pooler() {
  local program port server=${MERGELINE_TEST_POSTGRES##*:} as_owner=
  if ! program=$(pgbouncer_program); then
    if has micromamba && [[ $(id -u) != 0 ]]; then conda_install pgbouncer pgbouncer; else apt_install pgbouncer; fi
    program=$(pgbouncer_program)
  fi
  port=$(free_port)
  echo '"tester" "test-secret"' >"$scratch/pooler-users"
  cat >"$scratch/pooler.ini" <<CONF
[databases]
* = host=127.0.0.1 port=${server%%/*}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $scratch/pooler-users
pool_mode = transaction
server_round_robin = 1
CONF
  [[ $(id -u) != 0 ]] || as_owner='-u nobody'
  "$program" $as_owner "$scratch/pooler.ini" >"$scratch/pooler.log" 2>&1 &
  wait_for "$port" $! "$scratch/pooler.log"
  export MERGELINE_TEST_POOLER="postgres://tester:test-secret@127.0.0.1:$port/postgres?sslmode=disable"
}
