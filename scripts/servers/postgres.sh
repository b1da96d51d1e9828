# PostgreSQL, with TLS and logical decoding.

postgres_folder() {
  local folder
  for folder in $(ls -dr /usr/lib/postgresql/*/bin 2>/dev/null) "$(pg_config --bindir 2>/dev/null)" "$tools/postgres/bin"; do
    if "$folder/postgres" --version 2>/dev/null | grep -qE ' (1[5-9]|[2-9][0-9])\.'; then
      echo "$folder"
      return
    fi
  done
  return 1
}

start_postgres() {
  local bin port as_owner=
  if ! bin=$(postgres_folder); then
    if has micromamba && [[ $(id -u) != 0 ]]; then conda_install postgres postgresql; else apt_install postgresql; fi
    bin=$(postgres_folder)
  fi
  port=$(free_port)
  echo test-secret >"$scratch/password"
  (
    cd "$scratch"
    key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2)
    openssl req -x509 "${key[@]}" -subj /CN=test-ca -keyout ca.key -out ca.crt
    openssl req -x509 "${key[@]}" -subj /CN=localhost -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
      -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
  ) 2>/dev/null
  # The server refuses to run as root.
  if [[ $(id -u) == 0 ]]; then
    chown -R nobody "$scratch"
    as_owner='setpriv --reuid nobody --regid 65534 --clear-groups'
  fi
  (cd / && $as_owner "$bin/initdb" -D "$scratch/data" -U tester -A scram-sha-256 --pwfile "$scratch/password" \
    -E UTF8 --locale C --locale-provider icu --icu-locale en --no-sync >/dev/null)
  cat >>"$scratch/data/postgresql.conf" <<CONF
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
shared_buffers = 1GB
max_wal_size = 8GB
wal_level = logical
max_replication_slots = 100
max_prepared_transactions = 4
# A test can hold its commit half done, by asking for this standby.
synchronous_standby_names = 'absent'
synchronous_commit = local
ssl = on
ssl_cert_file = '$scratch/server.crt'
ssl_key_file = '$scratch/server.key'
CONF
  printf '#!/bin/sh\ncd / && exec %s "%s/pg_ctl" -s -D "%s/data" -l "%s/log" "$@"\n' \
    "$as_owner" "$bin" "$scratch" "$scratch" >"$scratch/pg_ctl"
  chmod +x "$scratch/pg_ctl"
  "$scratch/pg_ctl" start
  export PATH=$PATH:$bin MERGELINE_TEST_PG_CTL=$scratch/pg_ctl MERGELINE_TEST_PG_CA=$scratch/ca.crt
  export MERGELINE_TEST_POSTGRES="postgres://tester:test-secret@127.0.0.1:$port/postgres?sslmode=disable"
}
