tests:
  - name: a late change finds its place
    given: [{Op: I, sku: tea, price: 4.50, changed_on: 2025-03-01}, {Op: U, sku: tea, price: 5.00, changed_on: 2025-03-09}]
    batches:
      - rows: [{Op: U, sku: tea, price: 4.75, changed_on: 2025-03-05}]
    expect: |
      price,valid_from,valid_to
      4.50,2025-03-01,2025-03-05
      4.75,2025-03-05,2025-03-09
      5.00,2025-03-09,
