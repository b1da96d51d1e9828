# MariaDB, with PostgreSQL's certificate. Its time zone is not UTC, so that a reader that forgets to say UTC is found out.

start_mariadb() {
  local port data=$scratch/mariadb
  export PATH=$PATH:/usr/sbin
  has mariadbd && has mariadb || apt_install --no-install-recommends mariadb-server-core mariadb-client-core
  port=$(free_port)
  local options=(--no-defaults --datadir="$data" --user="$(id -un)" --innodb-log-file-size=16M
    --innodb-flush-log-at-trx-commit=0 --character-set-server=utf8mb4 --default-time-zone=+09:00)
  mariadb-install-db "${options[@]}" --skip-test-db >"$scratch/mariadb.log" 2>&1 || { cat "$scratch/mariadb.log" >&2; exit 1; }
  cat >"$scratch/mariadb.sql" <<SQL
CREATE DATABASE tests;
CREATE USER tester@'127.0.0.1' IDENTIFIED BY 'test-secret';
GRANT ALL ON *.* TO tester@'127.0.0.1';
SQL
  mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$port" --skip-name-resolve --socket="$data/socket" \
    --ssl-cert="$scratch/server.crt" --ssl-key="$scratch/server.key" \
    --pid-file="$data/pid" --init-file="$scratch/mariadb.sql" >"$scratch/mariadb.log" 2>&1 &
  wait_for "$port" $! "$scratch/mariadb.log"
  export MERGELINE_TEST_MYSQL="mysql://tester:test-secret@127.0.0.1:$port/tests"
}
