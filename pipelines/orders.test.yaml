tests:
  - name: the newest change wins, whenever it arrives
    batches:
      - rows: data/2025-03-01/orders.csv
      - rows: data/2025-03-02/orders.csv
        compact: true
      - rows: data/2025-03-03/orders.csv
    expect:
      - {id: 101, status: shipped, amount: 12.50}
      - {id: 103, status: paid, amount: 8.25}

  - name: an unknown status stops the batch
    batches:
      - rows: [{id: 1, day: 2025-03-01, status: lost, amount: 1.00, updated_at: 2025-03-01T09:00:00Z}]
    error: accepted_values
