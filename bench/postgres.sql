-- The quickest scripts that we could write. They trust the file: no check, no version test, no record.

-- upsert, first
SET maintenance_work_mem = '256MB';
BEGIN;
CREATE TABLE orders (id bigint, day date, customer text, status text, amount numeric(38,9), note text,
  updated_at timestamptz, deleted boolean);
\copy orders FROM '{csv}' (FORMAT csv, HEADER, FREEZE)
ALTER TABLE orders ADD PRIMARY KEY (id);
COMMIT;

-- upsert, later
SET jit = off; SET work_mem = '64MB'; SET temp_buffers = '64MB'; SET default_statistics_target = 10;
CREATE TEMP TABLE batch (LIKE orders);
\copy batch FROM '{csv}' (FORMAT csv, HEADER)
ANALYZE batch;
MERGE INTO orders AS t USING batch AS s ON t.id = s.id
WHEN MATCHED AND s.deleted THEN DELETE
WHEN MATCHED THEN UPDATE SET day = s.day, customer = s.customer, status = s.status, amount = s.amount,
  note = s.note, updated_at = s.updated_at
WHEN NOT MATCHED AND NOT s.deleted THEN INSERT VALUES (s.*);

-- partition-replace, first
SET maintenance_work_mem = '256MB';
BEGIN;
CREATE TABLE orders (id bigint, day date, customer text, status text, amount numeric(38,9), note text,
  updated_at timestamptz, deleted boolean);
\copy orders FROM '{csv}' (FORMAT csv, HEADER, FREEZE)
CREATE INDEX ON orders (day);
COMMIT;

-- partition-replace, later
SET jit = off; SET work_mem = '64MB'; SET temp_buffers = '64MB'; SET default_statistics_target = 10;
CREATE TEMP TABLE batch (LIKE orders);
\copy batch FROM '{csv}' (FORMAT csv, HEADER)
ANALYZE batch;
BEGIN;
DELETE FROM orders WHERE day = ANY (ARRAY(SELECT DISTINCT day FROM batch));
INSERT INTO orders SELECT * FROM batch;
COMMIT;

-- snapshot, later
SET jit = off; SET work_mem = '64MB'; SET temp_buffers = '64MB'; SET default_statistics_target = 10;
CREATE TEMP TABLE batch (LIKE orders);
\copy batch FROM '{csv}' (FORMAT csv, HEADER)
ANALYZE batch;
BEGIN;
DELETE FROM orders AS t WHERE NOT EXISTS (SELECT FROM batch AS s WHERE s.id = t.id);
MERGE INTO orders AS t USING batch AS s ON t.id = s.id
WHEN MATCHED AND (s.day, s.customer, s.status, s.amount, s.note, s.updated_at)
  IS DISTINCT FROM (t.day, t.customer, t.status, t.amount, t.note, t.updated_at)
  THEN UPDATE SET day = s.day, customer = s.customer, status = s.status, amount = s.amount,
  note = s.note, updated_at = s.updated_at
WHEN NOT MATCHED THEN INSERT VALUES (s.*);
COMMIT;
