tests:
  - name: a corrected day loses a row, and other days stay
    given: data/2025-03-01/daily_sales.csv
    batches:
      - rows: data/2025-03-02/daily_sales.csv
      - rows: data/2025-03-03/daily_sales.csv
    expect: |
      day,sku,sold
      2025-03-01,tea,4
      2025-03-01,cocoa,3
      2025-03-02,tea,5
      2025-03-02,cocoa,1
      2025-03-03,tea,7

  - name: a truncated export cannot wipe a day
    given: data/2025-03-01/daily_sales.csv
    batches:
      - rows: [{day: 2025-03-01, sku: tea, sold: 4}]
    error: would lose 2 of 3 rows
