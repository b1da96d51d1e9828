# libduckdb, which is loaded and not started.

# DuckDB publishes the library inside its Node.js bindings.
duckdb_library() {
  local found platform
  found=$(ls "$tools"/duckdb/{package,lib}/libduckdb.{so,dylib} 2>/dev/null | head -n 1) || true
  if [[ -n $found ]]; then
    echo "$found"
    return
  elif has micromamba && ! has npm; then
    conda_install duckdb 'libduckdb>=1.5'
  else
    has npm || apt_install --no-install-recommends npm
    platform=$(node -p 'process.platform + "-" + process.arch')
    mkdir -p "$tools/duckdb"
    (cd "$tools/duckdb" && tar xzf "$(npm pack --silent "@duckdb/node-bindings-$platform@2.0.0-r.1")" && rm ./*.tgz)
  fi
  ls "$tools"/duckdb/{package,lib}/libduckdb.{so,dylib} 2>/dev/null | head -n 1 | grep . || true
}
