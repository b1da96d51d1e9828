tests:
  - name: what the snapshot lacks is gone
    given: data/2025-03-01/stock.csv
    batches:
      - rows: data/2025-03-02/stock.csv
    expect: |
      sku,on_hand
      tea,35
      cocoa,12

  - name: an empty export deletes nothing
    given: data/2025-03-01/stock.csv
    batches:
      - rows: []
    error: allow_empty
