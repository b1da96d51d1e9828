-- The quickest scripts that we could write. They trust the file: no check, no version test, no record.

-- upsert, first
CREATE TABLE orders (id INTEGER PRIMARY KEY, day TEXT, customer TEXT, status TEXT, amount NUMERIC, note TEXT,
  updated_at TEXT, deleted TEXT);
.import --csv --skip 1 {csv} orders

-- upsert, later
PRAGMA cache_size = -65536;
CREATE TEMP TABLE batch (id INTEGER, day TEXT, customer TEXT, status TEXT, amount NUMERIC, note TEXT,
  updated_at TEXT, deleted TEXT);
.import --csv --skip 1 --schema temp {csv} batch
BEGIN;
DELETE FROM orders WHERE id IN (SELECT id FROM batch WHERE deleted = 'true');
INSERT OR REPLACE INTO orders SELECT * FROM batch WHERE deleted = 'false' ORDER BY id;
COMMIT;

-- partition-replace, first
CREATE TABLE orders (id INTEGER, day TEXT, customer TEXT, status TEXT, amount NUMERIC, note TEXT,
  updated_at TEXT, deleted TEXT);
.import --csv --skip 1 {csv} orders
CREATE INDEX orders_by_day ON orders (day);

-- partition-replace, later
PRAGMA cache_size = -65536;
CREATE TEMP TABLE batch (id INTEGER, day TEXT, customer TEXT, status TEXT, amount NUMERIC, note TEXT,
  updated_at TEXT, deleted TEXT);
.import --csv --skip 1 --schema temp {csv} batch
BEGIN;
DELETE FROM orders WHERE day IN (SELECT day FROM batch);
INSERT INTO orders SELECT * FROM batch;
COMMIT;

-- snapshot, later
PRAGMA cache_size = -65536;
CREATE TEMP TABLE batch (id INTEGER PRIMARY KEY, day TEXT, customer TEXT, status TEXT, amount NUMERIC, note TEXT,
  updated_at TEXT, deleted TEXT);
.import --csv --skip 1 --schema temp {csv} batch
BEGIN;
DELETE FROM orders WHERE id NOT IN (SELECT id FROM batch);
INSERT OR REPLACE INTO orders SELECT s.* FROM batch AS s LEFT JOIN orders AS t USING (id)
WHERE (s.day, s.customer, s.status, s.amount, s.note, s.updated_at)
  IS NOT (t.day, t.customer, t.status, t.amount, t.note, t.updated_at);
COMMIT;
