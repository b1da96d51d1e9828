tests:
  - name: an unchanged row adds no version, and a rerun changes nothing
    batches:
      - rows: prices.csv
        expect: &history |
          sku,price,valid_from,valid_to,is_current
          tea,4,2025-03-01,2025-03-03,false
          tea,5,2025-03-03,,true
      - rows: prices.csv
        expect: *history
      - rows: [{sku: tea, day: 2025-03-09, price: 5}]
        expect: *history
      - rows: [{sku: tea, day: 2025-03-05, price: 6}]
    expect: *history

  - name: a delete closes the row, and a return opens another
    given: [{sku: tea, day: 2025-03-01, price: 4, note: new}]
    batches:
      - rows: [{sku: tea, day: 2025-03-02, gone: true}, {sku: mug, day: 2025-03-02, gone: true}]
        expect:
          - {sku: tea, valid_from: 2025-03-01, valid_to: 2025-03-02, is_current: false}
      - rows: |
          sku,day,price,note,gone
          tea,2025-03-07,4,,false
          tea,2025-03-04,4,,false
          tea,2025-03-05,,,true
          tea,2025-03-06,9,,true
    expect: |
      sku,price,valid_from,valid_to,is_current
      tea,4,2025-03-01,2025-03-02,false
      tea,4,2025-03-04,2025-03-05,false
      tea,4,2025-03-07,,true

  - name: NULL is a value, the later row wins a tie, and a new column is tracked
    given: [{sku: tea, day: 2025-03-01, price: 4, note: new}]
    batches:
      - rows: [{sku: tea, day: 2025-03-02, price: 9}, {sku: tea, day: 2025-03-02, price: null}]
      - rows: [{sku: tea, day: 2025-03-03, price: null, origin: Uji}]
    expect: |
      price,origin,valid_from,valid_to
      4,,2025-03-01,2025-03-02
      ,,2025-03-02,2025-03-03
      ,Uji,2025-03-03,
